// Command example-402 sells GET /report to agents over HTTP 402, through PayOnce. It needs PAYONCE_API_KEY.
package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"sync"
	"time"
)

const resource, priceInFen, channel, serviceID = "/report", 10, "alipay", "example"

var client = &http.Client{Timeout: time.Minute}

type paywall struct {
	payonceURL, apiKey string
	work               func() string
	// sold holds each paid challenge's result. A real server keeps these in its database.
	sold sync.Map
}

// answer is what the paywall reads of PayOnce's answers.
type answer struct {
	PaymentNeeded     string `json:"payment_needed"`
	PaymentValidation string `json:"payment_validation"`
	Challenge         struct{ ID string }
	Code, Detail      string
}

func (p *paywall) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	why := "this report costs 0.10 CNY"
	if proof := r.Header.Get("Payment-Proof"); proof != "" {
		redeemed, status := p.post("/v1/payment-challenges/redeem", map[string]any{"payment_proof": proof})
		if status == http.StatusOK {
			// A repeat names the same challenge, so it gets the first result and causes no new work.
			result, _ := p.sold.LoadOrStore(redeemed.Challenge.ID, sync.OnceValue(p.work))
			w.Header().Set("Payment-Validation", redeemed.PaymentValidation)
			fmt.Fprintln(w, result.(func() string)())
			return
		} else if redeemed.Code != "proof_refused" {
			// The proof may be good, and a new challenge would have the agent pay twice.
			unavailable(w, status, redeemed)
			return
		}
		why = redeemed.Detail
	}
	challenge, status := p.post("/v1/payment-challenges", map[string]any{"challenge_no": rand.Text(), "subject": "Market report", "service_id": serviceID})
	if status != http.StatusCreated {
		unavailable(w, status, challenge)
		return
	}
	w.Header().Set("Payment-Needed", challenge.PaymentNeeded)
	http.Error(w, why, http.StatusPaymentRequired)
}

func unavailable(w http.ResponseWriter, status int, got answer) {
	log.Printf("PayOnce: %d %s %s", status, got.Code, got.Detail)
	w.Header().Set("Retry-After", "2")
	http.Error(w, "send the same request again; do not pay again", http.StatusServiceUnavailable)
}

// post adds what is on sale to the fields. No answer from PayOnce counts as a 503.
func (p *paywall) post(path string, fields map[string]any) (got answer, status int) {
	fields["resource_id"], fields["amount"], fields["channel"] = resource, priceInFen, channel
	body, _ := json.Marshal(fields) // strings and numbers cannot fail
	request, err := http.NewRequest(http.MethodPost, p.payonceURL+path, bytes.NewReader(body))
	if err != nil {
		return answer{Detail: err.Error()}, http.StatusServiceUnavailable
	}
	request.Header = http.Header{"Authorization": {"Bearer " + p.apiKey}, "Content-Type": {"application/json"}}
	response, err := client.Do(request)
	if err == nil {
		defer response.Body.Close()
		err = json.NewDecoder(response.Body).Decode(&got)
	}
	if err != nil {
		return answer{Detail: err.Error()}, http.StatusServiceUnavailable
	}
	return got, response.StatusCode
}

func main() {
	listen := cmp.Or(os.Getenv("LISTEN"), "127.0.0.1:8402")
	wall := &paywall{payonceURL: cmp.Or(os.Getenv("PAYONCE_URL"), "http://127.0.0.1:8080"), apiKey: os.Getenv("PAYONCE_API_KEY")}
	if wall.apiKey == "" {
		log.Fatal("set PAYONCE_API_KEY to a merchant's API key; `payonce demo` prints one")
	}
	wall.work = func() string { return "Market report, written at " + time.Now().Format(time.RFC3339Nano) }
	http.Handle("GET "+resource, wall)
	log.Printf("selling http://%s%s", listen, resource)
	log.Fatal(http.ListenAndServe(listen, nil))
}
