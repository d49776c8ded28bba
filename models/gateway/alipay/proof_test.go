package alipay

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/gateway"
	"payonce/models/money"
)

const (
	secretProof   = "7cf8a6a93c924e13eaa4bf20c3a487f3"
	secretSession = "ImNsaWVudFNl/c3Npb24iOiB7+CiAgICAiYWdl=="
	proofJSON     = `{"protocol":{"payment_proof":"` + secretProof + `","trade_no":"T1"},"method":{"client_session":"` + secretSession + `"},"x":"???>>>???>>"}`
)

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func decoded(header string) string { return string(must(base64.RawURLEncoding.DecodeString(header))) }

func TestChallengeAndValidationHeaders(t *testing.T) {
	client, request := offline(t, keyMode()), chargeRequest(gateway.MethodChallenge)
	assert.True(t, client.Supports(gateway.MethodChallenge, money.CNY))
	assert.Equal(t, gateway.Refused, call(t, client, request).Outcome, "no resource")

	request.Terms.Resource = &gateway.Resource{ID: "/report", Service: "S1", Seller: "示例"}
	result := call(t, client, request)
	assert.Equal(t, gateway.PhaseLocal, result.Phase)
	assert.Equal(t, gateway.TradeOffered, result.Trade.State)
	signed := "amount=19.90&currency=CNY&goods_name=专业版 Pro+&out_trade_no=PO123&pay_before=2026-03-09T00:20:09+08:00" +
		"&resource_id=/report&seller_id=" + sellerID + "&service_id=S1"
	assert.JSONEq(t, fmt.Sprintf(`{
		"protocol":{"out_trade_no":"PO123","amount":"19.90","currency":"CNY","resource_id":"/report","pay_before":"2026-03-09T00:20:09+08:00",
			"seller_signature":%q,"seller_sign_type":"RSA2","seller_unique_id":%q},
		"method":{"seller_name":"示例","seller_id":%[2]q,"seller_app_id":%q,"goods_name":"专业版 Pro+","seller_unique_id_key":"seller_id","service_id":"S1"}
	}`, signature(appKey, signed), sellerID, appID), decoded(result.Trade.PayURL))

	assert.JSONEq(t, `{"trade_no":"T1","out_trade_no":"PO123","validated":true,"resource_id":"/report"}`,
		decoded(client.Validation(gateway.Trade{TradeNo: "T1", OutTradeNo: ourNumber}, "/report")))
}

func TestAProofReadsTheSameHoweverItIsWritten(t *testing.T) {
	require.Regexp(t, `/.*\+|\+.*/`, encoded(proofJSON))
	want := gateway.Proof{TradeNo: "T1", Content: `{"trade_no":"T1","payment_proof":"` + secretProof + `","client_session":"` + secretSession + `"}`}
	for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.RawStdEncoding, base64.URLEncoding, base64.RawURLEncoding} {
		for _, text := range []string{proofJSON, " " + proofJSON, "\n " + proofJSON, strings.ReplaceAll(proofJSON, "/", `\/`)} {
			assert.Equal(t, want, must(new(Client).ReadProof(" "+alphabet.EncodeToString([]byte(text))+"\r\n")))
		}
	}
}

func TestBrokenProofsAreRejected(t *testing.T) {
	for header, cause := range map[string]string{
		"": "JSON", proofJSON: "Base64", encoded("[]"): "JSON", encoded("null"): "payment_proof",
		encoded(`{"protocol":{"payment_proof":"p"}}`):                      "trade_no",
		encoded(`{"protocol":{"payment_proof":"p","trade_no":"T\u0000"}}`): "trade_no",
		encoded(proofJSON + strings.Repeat(" ", gateway.MaxProofBytes)):    "larger",
	} {
		_, err := new(Client).ReadProof(header)
		assertRejected(t, err, gateway.Malformed)
		assert.ErrorContains(t, err, cause)
	}
}

func FuzzReadProof(f *testing.F) {
	f.Add(proofJSON)
	f.Add(encoded(proofJSON))
	f.Add(`{"protocol":{"payment_proof":"\ud800\u0000","trade_no":"1"},"method":null}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, header := range []string{text, encoded(text)} {
			proof, err := new(Client).ReadProof(header)
			if err != nil {
				assertRejected(t, err, gateway.Malformed)
				continue
			}
			requireStorable(t, string(proof.TradeNo))
			require.True(t, json.Valid([]byte(proof.Content)))
			again := fmt.Sprintf(`{"protocol":%s,"method":%[1]s}`, proof.Content)
			if len(encoded(again)) <= gateway.MaxProofBytes {
				require.Equal(t, proof, must(new(Client).ReadProof(encoded(again))))
			}
		}
	})
}

func TestVerifyReplies(t *testing.T) {
	const good = `"code":"10000","active":true,"trade_no":"T1","out_trade_no":"PO123","amount":"0.10","resource_id":"\/report"`
	with := func(from, to string) string { return strings.Replace(good, from, to, 1) }
	proof := must(new(Client).ReadProof(encoded(proofJSON)))
	for members, want := range map[string]gateway.Outcome{
		good:                            gateway.OK,
		with(`"0.10"`, `0.1`):           gateway.OK,
		with("true", "false"):           gateway.Refused,
		`"code":"10000","active":false`: gateway.Refused,
		businessError("PROOF_EXPIRED"):  gateway.Refused,

		with(`"active":true,`, ""):   gateway.Unknown,
		with("T1", "T2"):             gateway.Unknown,
		with(`"trade_no":"T1",`, ""): gateway.Unknown,
		with("0.10", ""):             gateway.Unknown,
		with("PO123", ""):            gateway.Unknown,
		with(`\/report`, ""):         gateway.Unknown,

		businessError(""):                     gateway.Unknown,
		businessError("AIPAY.SYSTEM_BUSY"):    gateway.Unknown,
		`"code":"20000","sub_code":"NEW"`:     gateway.Unknown,
		businessError("ACQ.ACCESS_FORBIDDEN"): gateway.Misconfigured,
	} {
		result := replying(t, verifyProof, members, true).VerifyProof(t.Context(), proof)
		assert.Equal(t, want, result.Outcome, members)
		if want == gateway.OK {
			assert.Equal(t, gateway.Trade{State: gateway.TradePaid, OutTradeNo: ourNumber, TradeNo: "T1", Amount: 10, Currency: money.CNY}, result.Trade)
			assert.EqualValues(t, "/report", result.Resource)
		}
		if want == gateway.OK || want == gateway.Refused {
			assert.Equal(t, gateway.Unknown, replying(t, verifyProof, members, false).VerifyProof(t.Context(), proof).Outcome, "unsigned: "+members)
		}
	}
}

func TestAnEchoedProofIsNotKept(t *testing.T) {
	proof := must(new(Client).ReadProof(encoded(proofJSON)))
	for name, echo := range map[string]func(string) string{
		"in an error page": func(sent string) string { return "<p>kept " + url.QueryEscape(sent) },
		"cut short":        func(sent string) string { return "kept " + sent[:60] },
		"in a message": func(sent string) string {
			return fmt.Sprintf(`{"error_response":{"code":"40002","sub_msg":"kept %s"}}`, strings.NewReplacer(`"`, "&quot;", "/", `\/`).Replace(sent))
		},
	} {
		result := served(t, keyMode(), func(w http.ResponseWriter, r *http.Request) {
			answering("text/html", echo(r.PostFormValue("biz_content")))(w, r)
		}).VerifyProof(t.Context(), proof)
		assert.Contains(t, result.Reply, "kept", name)
		assert.NotRegexp(t, "7cf8a6a9|c3a487f3|ImNsaWVu|c3Npb24i|CiAgICAi", result.Reply+result.Message, name)
	}
}
