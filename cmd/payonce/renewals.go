package main

import (
	"cmp"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"payonce/models/money"
	"payonce/models/subscription"
)

// renewalSettings are the gateway's rules for periodic deductions, then the merchant's own.
type renewalSettings struct {
	DeductionLastDay    int           `env:"PAYONCE_DEDUCTION_LAST_DAY" default:"${lastDay}" help:"Last day of a month that the gateway takes as a due date."`
	DeductionLeastDays  int           `env:"PAYONCE_DEDUCTION_LEAST_DAYS" default:"${leastDays}" help:"Shortest period that the gateway deducts for, in days."`
	DeductionWindowDays int           `env:"PAYONCE_DEDUCTION_WINDOW_DAYS" default:"${windowDays}" help:"Days before its due date on which a deduction may be made."`
	DeductionFrom       time.Duration `env:"PAYONCE_DEDUCTION_FROM" default:"${from}" help:"Time after Beijing midnight from which renewals are charged."`
	DeductionUntil      time.Duration `env:"PAYONCE_DEDUCTION_UNTIL" default:"${until}" help:"Time after Beijing midnight until which they are."`
	DeductionCap        money.Amount  `env:"PAYONCE_DEDUCTION_CAP" default:"${chargeCap}" help:"The most for one periodic deduction, in fen."`
	DeductionDayCap     money.Amount  `env:"PAYONCE_DEDUCTION_DAY_CAP" default:"${dayCap}" help:"The most for one customer's in a day, in fen."`
	DeductionMonthCap   money.Amount  `env:"PAYONCE_DEDUCTION_MONTH_CAP" default:"${monthCap}" help:"The most for one customer's in a month, in fen."`

	RenewalLead        time.Duration `env:"PAYONCE_RENEWAL_LEAD" default:"${lead}" help:"How long before its period a renewal is first tried."`
	RenewalNotice      time.Duration `env:"PAYONCE_RENEWAL_NOTICE" default:"${notice}" help:"How long before that try its notice goes out."`
	RenewalLeastNotice time.Duration `env:"PAYONCE_RENEWAL_LEAST_NOTICE" default:"${leastNotice}" help:"How long a try waits for a notice that went out late."`
	RenewalTries       int           `env:"PAYONCE_RENEWAL_TRIES" default:"${tries}" help:"Deductions tried for one period."`
	RenewalRetryGap    time.Duration `env:"PAYONCE_RENEWAL_RETRY_GAP" default:"${retryGap}" help:"Wait from one try to the next."`
	RenewalGrace       time.Duration `env:"PAYONCE_RENEWAL_GRACE" default:"${grace}" help:"How long membership outlasts what is paid for."`
}

func renewalDefaults() kong.Vars {
	p := subscription.DefaultPolicy()
	return kong.Vars{
		"lastDay": strconv.Itoa(p.LastDay), "leastDays": strconv.Itoa(p.LeastDays), "windowDays": strconv.Itoa(p.WindowDays),
		"from": p.From.String(), "until": p.Until.String(),
		"chargeCap": strconv.Itoa(int(p.ChargeCap)), "dayCap": strconv.Itoa(int(p.DayCap)), "monthCap": strconv.Itoa(int(p.MonthCap)),
		"lead": p.Lead.String(), "notice": p.Notice.String(), "leastNotice": p.LeastNotice.String(),
		"tries": strconv.Itoa(p.MaxDeductions), "retryGap": p.RetryGap.String(), "grace": p.Grace.String(),
	}
}

func (s renewalSettings) policy() subscription.Policy {
	return subscription.Policy{
		LastDay: s.DeductionLastDay, LeastDays: s.DeductionLeastDays, WindowDays: s.DeductionWindowDays, From: s.DeductionFrom, Until: s.DeductionUntil,
		ChargeCap: s.DeductionCap, DayCap: s.DeductionDayCap, MonthCap: s.DeductionMonthCap,
		Lead: s.RenewalLead, Notice: s.RenewalNotice, LeastNotice: s.RenewalLeastNotice,
		MaxDeductions: s.RenewalTries, RetryGap: s.RenewalRetryGap, Grace: s.RenewalGrace,
	}
}

func (s renewalSettings) check() error {
	return cmp.Or(
		need(s.DeductionLastDay >= 1 && s.DeductionLastDay <= 28, "deduction-last-day", "must be from 1 to 28"),
		need(s.DeductionLeastDays >= 1, "deduction-least-days", "must be 1 or more"),
		need(s.DeductionWindowDays >= 0 && s.DeductionWindowDays < s.DeductionLeastDays, "deduction-window-days", "must be 0 or more, and under the shortest period"),
		need(s.DeductionFrom >= 0, "deduction-from", "must be 0s or more"),
		need(s.DeductionUntil >= s.DeductionFrom+time.Hour && s.DeductionUntil <= 24*time.Hour, "deduction-until", "must be an hour or more after deductions begin, and at most 24h"),
		need(s.DeductionCap >= 1, "deduction-cap", "must be 1 or more"),
		need(s.DeductionDayCap >= s.DeductionCap, "deduction-day-cap", "must be at least the cap of one deduction"),
		need(s.DeductionMonthCap >= s.DeductionDayCap, "deduction-month-cap", "must be at least the day's cap"),
		need(s.RenewalLead >= 0, "renewal-lead", "must be 0s or more"),
		need(s.RenewalLeastNotice > 0, "renewal-least-notice", "must be a duration above zero"),
		need(s.RenewalNotice >= s.RenewalLeastNotice, "renewal-notice", "must be at least the least notice"),
		need(s.RenewalTries >= 1, "renewal-tries", "must be 1 or more"),
		need(s.RenewalRetryGap >= time.Minute, "renewal-retry-gap", "must be 1m or more"),
		need(s.RenewalGrace >= 0, "renewal-grace", "must be 0s or more"),
	)
}
