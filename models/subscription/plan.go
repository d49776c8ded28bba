package subscription

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"payonce/models/account"
	"payonce/models/audit"
	"payonce/models/clock"
	"payonce/models/input"
	"payonce/models/ledger"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/problem"
	"payonce/models/store"
)

// The audited acts on plans.
const (
	ActionAddPlan    audit.Action = "plan.add"
	ActionRetirePlan audit.Action = "plan.retire"
)

// DefaultProduct is the product of a plan that names none.
const DefaultProduct Product = "membership"

const maxPeriodDays, maxPeriodMonths, maxTrialDays = 366, 36, 366

// ErrNoPlan is the refusal for a plan that does not exist.
var ErrNoPlan = problem.New(problem.NotFound, "there is no such plan")

// PlanCode is the merchant's name for a plan.
type PlanCode string

// Product is what a subscriber is a member of. A customer has one subscription to each at a time.
type Product string

// PlanTerms are what a plan costs and gives. They never change.
type PlanTerms struct {
	Code      PlanCode       `json:"code" example:"pro_monthly" doc:"Your name for the plan, up to 64 characters."`
	Name      string         `json:"name" example:"Pro plan" doc:"Shown to the buyer. Up to 256 characters."`
	Product   Product        `json:"product,omitempty" doc:"Plans of one product are alternatives: a customer has one of them at a time. The default is membership."`
	Amount    money.Amount   `json:"amount" example:"1990" doc:"In fen, for each period."`
	Every     clock.Interval `json:"every" gorm:"embedded;embeddedPrefix:every_"`
	TrialDays int            `json:"trial_days,omitempty" doc:"Free days before the first period, once for each customer and product. A trial has no grants."`
	Grants    ledger.Grants  `json:"grants,omitempty" gorm:"serializer:json" doc:"Added to the customer's balances when each period is paid."`
}

// Plan is something to subscribe to.
type Plan struct {
	MerchantID account.MerchantID `json:"-"`
	Seq        int64              `json:"-" gorm:"->"`
	PlanTerms  `gorm:"embedded"`
	CreatedAt  time.Time  `json:"created_at"`
	RetiredAt  *time.Time `json:"retired_at,omitempty" doc:"From then on nobody new can take it. Its subscribers renew as before."`
}

func (t PlanTerms) validate() error {
	longest := map[clock.IntervalUnit]int{clock.Days: maxPeriodDays, clock.Months: maxPeriodMonths}[t.Every.Unit]
	return cmp.Or(
		payment.CheckNumber("code", t.Code), payment.CheckSubject("name", t.Name), payment.CheckNumber("product", t.Product),
		payment.CheckAmount("amount", t.Amount),
		input.Expect(longest > 0, "every.unit", "must be day or month"),
		input.Expect(t.Every.Count >= 1 && t.Every.Count <= longest, "every.count", fmt.Sprintf("must be from 1 to %d", longest)),
		input.Expect(t.TrialDays >= 0 && t.TrialDays <= maxTrialDays, "trial_days", "must be from 0 to 366"),
		t.Grants.Validate(),
	)
}

func (t PlanTerms) equal(other PlanTerms) bool {
	return t.Name == other.Name && t.Product == other.Product && t.Amount == other.Amount && t.Every == other.Every &&
		t.TrialDays == other.TrialDays && t.Grants.Equal(other.Grants)
}

// AddPlan stores a plan. A repeat returns it as it stands, with created false.
func (s *Service) AddPlan(ctx context.Context, merchant account.MerchantID, by audit.Actor, terms PlanTerms) (plan *Plan, created bool, err error) {
	terms.Product, terms.Grants = cmp.Or(terms.Product, DefaultProduct), append(ledger.Grants{}, terms.Grants...)
	if err := terms.validate(); err != nil {
		return nil, false, err
	}
	plan = &Plan{MerchantID: merchant, PlanTerms: terms, CreatedAt: s.payments.Clock.Now()}
	err = s.payments.DB.Transact(ctx, func(tx *store.Tx) error {
		stored := tx.Clauses(clause.OnConflict{DoNothing: true}).Create(plan)
		if created = stored.RowsAffected == 1; !created {
			return stored.Error
		}
		return plan.audit(tx, by, ActionAddPlan, plan.CreatedAt)
	})
	if err != nil || created {
		return plan, created, err
	}
	if plan, err = s.Plan(ctx, merchant, terms.Code); err == nil && !plan.equal(terms) {
		return nil, false, problem.Conflict("code", "plan")
	}
	return plan, false, err
}

func (p *Plan) audit(tx *store.Tx, by audit.Actor, action audit.Action, now time.Time) error {
	return audit.Record(tx, audit.Entry{
		At: now, Actor: by, Action: action, MerchantID: new(int64(p.MerchantID)), Target: string(p.Code),
		Detail: fmt.Sprintf("%s / %d %s", p.Amount.Format(money.CNY), p.Every.Count, p.Every.Unit),
	})
}

// RetirePlan closes a plan to new subscribers.
func (s *Service) RetirePlan(ctx context.Context, plan *Plan, by audit.Actor) (*Plan, error) {
	err := s.payments.DB.Transact(ctx, func(tx *store.Tx) error {
		now := s.payments.Clock.Now()
		retired := tx.Exec("UPDATE plans SET retired_at = ? WHERE merchant_id = ? AND code = ? AND retired_at IS NULL", now, plan.MerchantID, plan.Code)
		if retired.RowsAffected == 0 {
			return retired.Error
		}
		return plan.audit(tx, by, ActionRetirePlan, now)
	})
	if err != nil {
		return nil, err
	}
	return s.Plan(ctx, plan.MerchantID, plan.Code)
}

// Plan returns one of a merchant's plans.
func (s *Service) Plan(ctx context.Context, merchant account.MerchantID, code PlanCode) (*Plan, error) {
	return findPlan(s.payments.DB.With(ctx), merchant, code, ErrNoPlan)
}

// Plans returns all of a merchant's plans, oldest first.
func (s *Service) Plans(ctx context.Context, merchant account.MerchantID) (plans []Plan, err error) {
	err = s.payments.DB.With(ctx).Where("merchant_id = ?", merchant).Order("seq").Find(&plans).Error
	return plans, err
}

func findPlan(db *gorm.DB, merchant account.MerchantID, code PlanCode, missing error) (*Plan, error) {
	return store.One[Plan](db.Where("merchant_id = ? AND code = ?", merchant, input.Mended(code)), missing)
}

// planOnOffer returns the plan that a request names.
func (s *Service) planOnOffer(ctx context.Context, merchant account.MerchantID, code PlanCode) (*Plan, error) {
	plan, err := findPlan(s.payments.DB.With(ctx), merchant, code, problem.InField("plan", "must be the code of one of your plans"))
	if err != nil {
		return nil, err
	}
	return plan, input.Expect(plan.RetiredAt == nil, "plan", "is retired")
}

// deductible refuses a plan that the gateway's rules do not let renew by itself.
func (p Policy) deductible(plan *Plan) error {
	const otherwise = `; use "renewal": "manual", or change the setting if your contract allows more`
	return cmp.Or(
		input.Expect(plan.Amount <= p.ChargeCap, "plan", "costs more than a periodic deduction may take, "+p.ChargeCap.Format(money.CNY)+otherwise),
		input.Expect(plan.Every.Unit == clock.Months || plan.Every.Count >= p.LeastDays, "plan",
			fmt.Sprintf("has a period under the %d days that a periodic deduction needs%s", p.LeastDays, otherwise)),
	)
}
