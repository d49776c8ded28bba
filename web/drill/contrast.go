package drill

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/gateway/alipay"
	"payonce/models/money"
)

const (
	// plainOrders caps the plain client's run, which shares the CPU with the drill.
	plainOrders = 2000
	plainTries  = 4
)

// Contrast is what the same faults cost a client that takes silence for failure, and orders again under a new number.
type Contrast struct {
	Orders       int `json:"orders"`
	ChargedTwice int `json:"charged_twice"`
	// Overcharged is in fen.
	Overcharged money.Amount `json:"overcharged"`
}

// runPlainClient makes the script's first deductions on a sandbox of its own. Each one's first call meets the fault that PayOnce's did.
func (d *drill) runPlainClient(ctx context.Context) (contrast Contrast, err error) {
	simulated, err := d.openGateway(ctx, d.plan())
	if err != nil {
		return contrast, err
	}
	transport := gateway.NewTransport(timeouts)
	defer transport.Close()
	direct, err := alipay.New(*d.enrol(simulated, 1), transport, clock.System{})
	if err != nil {
		return contrast, err
	}
	var buyers errgroup.Group
	buyers.SetLimit(mostBuyers / 4)
	var bought []*intent
	for n := 0; n < len(d.intents) && len(bought) < plainOrders && ctx.Err() == nil; n++ {
		if i := &d.intents[n]; i.kind == Deduction {
			bought = append(bought, i)
			buyers.Go(func() error { orderAgain(ctx, direct, i); return nil })
		}
	}
	_ = buyers.Wait() // none returns an error
	err = until(ctx, func() (bool, error) {
		_, landing := simulated.NextDue()
		return !landing, nil
	})
	contrast.Orders = len(bought)
	for _, i := range bought {
		charges := 0
		for try := range plainTries {
			charges += len(simulated.Payments(plainNumber(i, try)))
		}
		if charges > 1 {
			contrast.ChargedTwice++
			contrast.Overcharged += i.amount * money.Amount(charges-1)
		}
	}
	return contrast, err
}

func plainNumber(i *intent, try int) string {
	if try == 0 {
		return i.name
	}
	return fmt.Sprint(i.name, "_", try)
}

func orderAgain(ctx context.Context, direct gateway.Gateway, i *intent) {
	for try := range plainTries {
		number := plainNumber(i, try)
		request := gateway.Request{
			Operation: gateway.Charge, OutTradeNo: gateway.OutTradeNo(number), Method: gateway.MethodAgreement, Amount: i.amount,
			Subject: number, ExpiresAt: time.Now().Add(time.Hour), AgreementNo: gateway.AgreementNo(i.name),
		}
		if direct.Call(ctx, request, direct.Compose(request)).Outcome == gateway.OK {
			return
		}
	}
}
