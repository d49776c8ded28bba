package agreement

import (
	"context"
	"fmt"
	"strings"
	"time"

	"payonce/models/account"
	"payonce/models/audit"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/history"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/store"
)

// lookInterval is the least time between queries made because the buyer is looking.
const lookInterval = 5 * time.Second

// ErrUnanswered means that the gateway did not say whether an agreement is in force.
var ErrUnanswered = problem.New(problem.Unavailable, "the gateway did not say whether the agreement is still in force, so nothing was charged")

func (a *Agreement) nextOperation() gateway.AgreementOperation {
	if a.Status == Ending && a.No != "" {
		return gateway.Unsign
	}
	return gateway.QueryAgreement
}

func (s *Service) step(ctx context.Context, id string) error {
	a, err := s.Agreement(ctx, ID(id))
	if err != nil {
		return err
	}
	_, _, err = s.call(ctx, a, payment.TheEngine, a.nextOperation(), "")
	return err
}

// Query asks the gateway now. It returns the agreement as it then stands, and how the call went.
func (s *Service) Query(ctx context.Context, a *Agreement, by audit.Actor) (*Agreement, gateway.Outcome, error) {
	return s.call(ctx, a, by, gateway.QueryAgreement, "")
}

// Confirm is the query before a charge, which finds an unsigning whose notice was lost. It refuses unless the agreement is active.
func (s *Service) Confirm(ctx context.Context, id ID) (*Agreement, error) {
	a, err := s.Agreement(ctx, id)
	if err != nil {
		return nil, err
	}
	if a.Live() {
		var outcome gateway.Outcome
		if a, outcome, err = s.Query(ctx, a, payment.TheEngine); err != nil {
			return nil, err
		} else if outcome != gateway.OK {
			return nil, ErrUnanswered
		}
	}
	return a, a.refusal()
}

func (a *Agreement) refusal() error {
	if a.Chargeable() {
		return nil
	}
	return problem.New(problem.AgreementNotActive, fmt.Sprintf("the agreement is %s", a.Status))
}

// MoveTo puts a periodic agreement's next date forward to day, if a period passed with no deduction.
// A refusal is left for the charge to meet.
func (s *Service) MoveTo(ctx context.Context, a *Agreement, day clock.Day) error {
	if a.NextDay == nil || *a.NextDay >= day {
		return nil
	}
	_, outcome, err := s.call(ctx, a, payment.TheEngine, gateway.Reschedule, day)
	if err == nil && outcome != gateway.OK && outcome != gateway.Refused {
		return ErrUnanswered
	}
	return err
}

// Looking notes that the buyer has a page open, and has a pending agreement queried sooner.
func (s *Service) Looking(ctx context.Context, a *Agreement) error {
	now := s.payments.Clock.Now()
	if !a.Signable() || now.Sub(a.CheckedAt) < lookInterval {
		return nil
	}
	return s.payments.DB.With(ctx).Exec("UPDATE agreements SET due_at = ?, checked_at = ? WHERE id = ? AND status = 'pending'", now, now, a.ID).Error
}

// call needs no lease or attempt: none of these operations moves money, and each is safe to repeat.
func (s *Service) call(ctx context.Context, a *Agreement, by audit.Actor, operation gateway.AgreementOperation, day clock.Day) (*Agreement, gateway.Outcome, error) {
	channel, err := s.payments.Directory.Channel(ctx, a.ChannelID)
	if err != nil {
		return nil, "", err
	}
	signer, err := SignerOf(channel)
	if err != nil {
		return nil, "", err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*s.payments.Policy.Lease())
	defer cancel()
	request := gateway.AgreementRequest{Operation: operation, No: a.No, Kind: a.Rule.Kind, Day: day}
	if a.SignURL != "" {
		request.OutNo = a.OutNo
	}
	result := signer.CallAgreement(ctx, request)
	s.payments.Log.Info("agreement call", "agreement_id", a.ID, "operation", operation, "outcome", result.Outcome, "code", result.Code)
	a, err = s.change(ctx, a, history.Act{Actor: by}, func(c *change) error { return c.conclude(request, result) })
	return a, result.Outcome, err
}

func (c *change) conclude(request gateway.AgreementRequest, result gateway.Result) error {
	a, said := c.a, result.Agreement
	a.CheckedAt, a.LastOutcome, a.LastCode = c.Now, result.Outcome, result.Code
	if a.Status == Ending {
		a.Checks++
	}
	switch {
	case result.Outcome != gateway.OK:
		return nil
	case request.Operation == gateway.Reschedule:
		a.NextDay = &request.Day
		return c.Note(history.Entry{RecordID: string(a.ID), What: NoteRescheduled, Detail: string(request.Day)})
	case said.State != gateway.AgreementAbsent:
		return c.observe(said)
	case request.No != "":
		return c.observe(gateway.Agreement{State: gateway.AgreementEnded})
	// "Not signed yet" is out of date if the notice of the signing has come meanwhile.
	case a.No == "" && (a.Status == Ending || !c.Now.Before(a.SignBy)):
		c.stop(Ended, NeverSigned)
	}
	return nil
}

// hooks are what the payment model calls.
type hooks struct{ *Service }

// Check implements payment.Agreements.
func (hooks) Check(order payment.Locked) error {
	o := order.Order
	a, err := store.One[Agreement](order.Tx.Raw("SELECT * FROM agreements WHERE no = ? AND no <> '' AND channel_id = ? FOR SHARE", o.AgreementNo, o.ChannelID), nil)
	if a == nil {
		return err
	}
	if a.HeldBy != "" && a.HeldBy != o.Purpose.ID {
		return problem.InField("agreement_no", "was signed for "+a.HeldBy+", and pays for nothing else")
	}
	return a.refusal()
}

// Hear implements payment.Agreements.
func (h hooks) Hear(ctx context.Context, channel *account.Channel, said gateway.Agreement, entry *payment.Notification) error {
	db := h.payments.DB.With(ctx)
	a, err := store.One[Agreement](db.Where("channel_id = ? AND (out_no = ? OR (no = ? AND no <> ''))", channel.ID, said.OutNo, said.No), nil)
	if err != nil {
		return err
	}
	if a == nil {
		return h.logUnknown(ctx, channel, said, entry)
	}
	entry.AgreementID = new(string(a.ID))
	_, err = h.change(ctx, a, history.Act{Actor: audit.Actor{Kind: audit.Gateway}, Evidence: string(entry.ID)}, func(c *change) error {
		err := c.hear(said, entry)
		c.Tx.Later(entry)
		return err
	})
	return err
}

func (c *change) hear(said gateway.Agreement, entry *payment.Notification) error {
	a := c.a
	if (a.No != "" && a.No != said.No) || (a.SignURL != "" && said.Kind != a.Rule.Kind) {
		entry.Verdict, entry.Reason = payment.Rejected, payment.ReasonOtherAgreement
		return nil
	}
	before := a.Status
	// A notice of the signing may come a day late, so it never undoes a pause.
	if said.State == gateway.AgreementEnded || a.No == "" {
		if err := c.observe(said); err != nil {
			return err
		}
	}
	if entry.Verdict = payment.Applied; a.Status == before {
		entry.Verdict, entry.Reason = payment.Ignored, payment.ReasonAlreadyKnown
	}
	return nil
}

// logUnknown rejects a notice under one of our numbers, so that it comes again once the merchant has repeated the request.
func (h hooks) logUnknown(ctx context.Context, channel *account.Channel, said gateway.Agreement, entry *payment.Notification) error {
	merchant, err := h.payments.Directory.Merchant(ctx, channel.MerchantID)
	if err != nil {
		return err
	}
	entry.Verdict, entry.Reason = payment.Ignored, payment.ReasonUnknownAgreement
	if strings.HasPrefix(string(said.OutNo), merchant.NumberPrefix) {
		entry.Verdict = payment.Rejected
	}
	return h.payments.DB.With(ctx).Create(entry).Error
}
