package usage

import (
	"context"
	"fmt"
	"slices"

	"payonce/models/account"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/payment"
	"payonce/models/problem"
)

// ForBill is the purpose of an order that pays one version of a bill.
const ForBill payment.PurposeKind = "bill"

// PaymentRequest asks for an order that pays a bill.
type PaymentRequest struct {
	Version     int                 `json:"version" example:"1" doc:"The version that the customer was shown. It must still be the current one."`
	Channel     string              `json:"channel" example:"alipay"`
	Method      gateway.Method      `json:"method" enum:"qr,page,wap,app,agreement" example:"qr"`
	AgreementNo gateway.AgreementNo `json:"agreement_no,omitempty"`
	ExpiresIn   *int                `json:"expires_in,omitempty"`
	ReturnURL   string              `json:"return_url,omitempty"`
}

// Pay makes an order for a bill's current version. While one is open, or once one has settled it, that one is returned.
func (s *Service) Pay(ctx context.Context, caller account.Caller, bill *Bill, request PaymentRequest) (order *payment.Order, created bool, err error) {
	if status := bill.Status(); status == Running || status == NothingDue {
		return nil, false, problem.New(problem.Outdated, fmt.Sprintf("a bill that is %s cannot be paid", status))
	} else if request.Version != bill.Version {
		return nil, false, problem.New(problem.Outdated, fmt.Sprintf("the bill's current version is %d", bill.Version))
	}
	purpose := payment.Purpose{Kind: ForBill, ID: string(bill.ID), Part: bill.Version}
	tries, err := s.payments.OrdersFor(ctx, purpose)
	if err != nil {
		return nil, false, err
	}
	if at := slices.IndexFunc(tries, (*payment.Order).Settled); at >= 0 {
		return tries[at], false, nil
	}
	// A retry can reopen any of them.
	if at := slices.IndexFunc(tries, func(o *payment.Order) bool { return o.Status.Open() && o.ReleasedBy == nil }); at >= 0 {
		return tries[at], false, nil
	}
	version, err := s.Current(ctx, bill)
	if err != nil {
		return nil, false, err
	}
	return s.payments.CreateFor(ctx, caller, payment.Commission{Purpose: purpose}, payment.OrderRequest{
		OrderNo: payment.OrderNo(fmt.Sprintf("%s-v%d-%d", bill.ID, bill.Version, len(tries)+1)), Customer: bill.Customer, Amount: version.Amount,
		Subject: "用量账单 " + bill.PeriodStart.In(clock.Business).Format("2006-01"),
		Channel: request.Channel, Method: request.Method, AgreementNo: request.AgreementNo, ExpiresIn: request.ExpiresIn, ReturnURL: request.ReturnURL,
	})
}

// billOwner implements payment.Owner.
type billOwner struct{ *Service }

func (billOwner) Wants(order payment.Locked) (bool, error) {
	bill, err := lockBill(order.Tx, BillID(order.Order.Purpose.ID))
	return bill.SettledAt == nil && bill.Version == order.Order.Purpose.Part, err
}

func billAndVersion(order payment.Locked) (*Bill, Version, error) {
	bill, err := lockBill(order.Tx, BillID(order.Order.Purpose.ID))
	if err != nil {
		return nil, Version{}, err
	}
	version, err := currentVersion(order.Tx, bill)
	return bill, version, err
}

func (o billOwner) Settle(order payment.Locked) error {
	bill, version, err := billAndVersion(order)
	if err != nil {
		return err
	}
	bill.SettledAt, bill.SettledBy = &order.Now, &order.Order.ID
	order.Afterwards(func() error { return o.publish(order.Tx, EventBillPaid, bill, version) })
	return order.Tx.Model(bill).Select("settled_at", "settled_by").Updates(bill).Error
}

func (billOwner) Deliver(order payment.Locked) error {
	bill, version, err := billAndVersion(order)
	if err != nil {
		return err
	}
	return payOff(order.Tx, bill, version, order.Now)
}
