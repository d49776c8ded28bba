package demo

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"

	"github.com/labstack/echo/v4"
	"github.com/shopspring/decimal"

	"payonce/handlers"
	"payonce/models/account"
	"payonce/models/ledger"
	"payonce/models/problem"
	"payonce/models/relay"
	"payonce/views/shop"
	"payonce/web/sandbox"
)

const (
	providerPath = "/sandbox/model"
	providerName = "sandbox"
)

var (
	chatTrial = ledger.Grant{Unit: credits, Amount: "5"}

	mishaps = map[shop.Mishap][]sandbox.ModelFault{
		shop.Throttled: {sandbox.ModelThrottled}, shop.Crashed: {sandbox.Model500, sandbox.Model503}, shop.Uncounted: {sandbox.ModelNoUsage},
	}
)

// connectProvider points the relay at a simulated provider on the present address.
func (d *Demo) connectProvider(ctx context.Context) error {
	key := rand.Text()
	d.provider = sandbox.NewModelProvider(sandbox.ModelOptions{APIKey: key})
	draft := account.ProviderDraft{account.ProviderBaseURL: d.app.Config.PublicURL + providerPath, account.ProviderAPIKey: key}
	_, err := d.app.Directory.AddProvider(ctx, account.Change{By: installer}, d.caller.Merchant, providerName, draft)
	if problem.CodeOf(err) == problem.AlreadyExists {
		_, err = d.app.Directory.ChangeProvider(ctx, account.Change{By: installer}, d.caller.Merchant, providerName, draft)
	}
	return err
}

// listener keeps a relayed reply.
type listener struct {
	call  relay.CallID
	reply []byte
}

func (l *listener) Begin(call relay.CallID, _ bool) { l.call = call }

func (l *listener) Send(part []byte) error {
	l.reply = append(l.reply, part...)
	return nil
}

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// ask is an app's call of the relay.
func (d *Demo) ask(ctx context.Context, customer ledger.Customer, key, prompt string, mishap shop.Mishap) (relay.CallID, string, error) {
	body, err := json.Marshal(map[string]any{"model": proModel, "user": customer, "messages": []chatMessage{{"user", prompt}}})
	if err != nil {
		return "", "", err
	}
	d.provider.Inject(string(customer), mishaps[mishap]...)
	var heard listener
	if err := d.app.Relay.Complete(ctx, d.caller.Merchant.ID, relay.Request{Body: body, IdempotencyKey: key}, &heard); err != nil {
		return "", "", err
	}
	var completion struct {
		Choices [1]struct{ Message chatMessage }
	}
	err = json.Unmarshal(heard.reply, &completion)
	return heard.call, completion.Choices[0].Message.Content, err
}

// chatThroughMishaps leaves a call of each kind in the console.
func chatThroughMishaps(ctx context.Context, p *play) error {
	for _, mishap := range shop.Mishaps {
		if _, _, err := p.ask(ctx, p.order.Customer, "", "请用一句话解释什么是幂等。", mishap); err != nil {
			return err
		}
	}
	return nil
}

func showChat(c echo.Context) error {
	return handlers.Render(c, http.StatusOK, shop.Chat(shop.Conversation{Visitor: rand.Text(), Key: rand.Text(), Balance: chatTrial.Amount.Exact(), Unit: credits}))
}

// chat answers the post itself, since a reply is stored nowhere. Its key makes a reload harmless.
func (d *Demo) chat(c echo.Context) error {
	ctx, page := c.Request().Context(), shop.Conversation{Visitor: c.FormValue("visitor"), Key: rand.Text(), Unit: credits, Prompt: c.FormValue("prompt")}
	customer := visitorNamed(page.Visitor)
	if _, err := d.app.Ledger.Give(ctx, d.caller, customer, ledger.GiftRequest{ID: "trial-" + string(customer), Grant: chatTrial}); err != nil {
		return err
	}
	before, err := d.credit(ctx, customer)
	if err != nil {
		return err
	}
	call, reply, err := d.ask(ctx, customer, c.FormValue("key"), page.Prompt, shop.Mishap(c.FormValue("mishap")))
	if page.Refusal = problem.CodeOf(err); err != nil && page.Refusal == "" {
		return err
	}
	if page.Balance, err = d.credit(ctx, customer); err != nil {
		return err
	}
	page.CallID, page.Reply, page.Cost = string(call), reply, before.Sub(page.Balance)
	for _, try := range d.provider.Calls() {
		if try.ClientRequestID == (&relay.Try{CallID: call, Number: page.Tries + 1}).ClientRequestID() {
			page.Tries++
		}
	}
	return handlers.Render(c, http.StatusOK, shop.Chat(page))
}

func (d *Demo) credit(ctx context.Context, customer ledger.Customer) (amount decimal.Decimal, err error) {
	balances, err := d.app.Ledger.Balances(ctx, ledger.Holder{MerchantID: d.caller.Merchant.ID, Customer: customer})
	for _, balance := range balances {
		if balance.Unit == credits {
			amount = balance.Amount
		}
	}
	return amount, err
}
