package drill

import (
	"fmt"
	"strings"

	"payonce/models/money"
	"payonce/web/sandbox"
)

// Report is the result of a drill.
type Report struct {
	OK      bool   `json:"ok"`
	Seed    uint64 `json:"seed"`
	Seconds int    `json:"seconds"`
	// Orders counts purchases. A subscription is one, with two payments.
	Orders    int     `json:"orders"`
	FaultRate float64 `json:"fault_rate"`
	// Faults is the sum of the four counts after it.
	Faults       int `json:"faults"`
	CallFaults   int `json:"call_faults"`
	NoticeFaults int `json:"notification_faults"`
	Forgeries    int `json:"forged_notifications"`
	ModelFaults  int `json:"model_faults"`

	GatewayCalls     int `json:"gateway_calls"`
	ModelCalls       int `json:"model_calls"`
	Kills            int `json:"kills"`
	DatabaseRestarts int `json:"database_restarts"`
	Outages          int `json:"outages"`
	DoubleClicks     int `json:"double_clicks"`
	Repeats          int `json:"repeated_requests"`

	Verdict
	Contrast Contrast `json:"plain_client"`
}

// summary is the Report so far, without a verdict.
func (d *drill) summary() Report {
	tally := d.gateway.Tally()
	r := Report{
		Seed: d.Seed, Orders: d.Orders, FaultRate: d.FaultRate,
		GatewayCalls: tally.Calls, CallFaults: tally.CallFaults, NoticeFaults: tally.NoticeFaults, Forgeries: int(d.forged.Load()),
		Kills: int(d.kills.Load()), DatabaseRestarts: int(d.restarts.Load()), Outages: int(d.outages.Load()),
		DoubleClicks: int(d.doubleClicks.Load()), Repeats: int(d.repeats.Load()),
	}
	for _, call := range d.provider.Calls() {
		r.ModelCalls++
		if call.Fault != sandbox.NoModelFault {
			r.ModelFaults++
		}
	}
	r.Faults = r.CallFaults + r.NoticeFaults + r.Forgeries + r.ModelFaults
	return r
}

// Text is the report as a table.
func (r Report) Text() string {
	type row struct {
		label string
		count int
	}
	var text strings.Builder
	section := func(title string, rows ...row) {
		fmt.Fprintf(&text, "\n%s\n", title)
		for _, line := range rows {
			fmt.Fprintf(&text, "  %-36s %9d\n", line.label, line.count)
		}
	}
	fmt.Fprintf(&text, "Seed %d: %d orders in %d s\n", r.Seed, r.Orders, r.Seconds)
	section("What went wrong",
		row{fmt.Sprintf("gateway calls faulted, of %d", r.GatewayCalls), r.CallFaults},
		row{"notifications lost, late or repeated", r.NoticeFaults}, row{"notifications forged", r.Forgeries},
		row{fmt.Sprintf("model calls faulted, of %d", r.ModelCalls), r.ModelFaults}, row{"double clicks", r.DoubleClicks},
		row{"servers killed", r.Kills}, row{"database restarts", r.DatabaseRestarts}, row{"gateway outages", r.Outages})
	section("In the gateway's book", row{"payments", r.Payments}, row{"refunds", r.Refunds}, row{"orders never paid", r.Unpaid})
	section("Errors",
		row{"charged twice", r.ChargedTwice}, row{"taken, not paid", r.TakenNotPaid}, row{"paid, not taken", r.PaidNotTaken},
		row{"wrong grants", r.WrongGrants}, row{"refunded twice", r.RefundedTwice}, row{"wrong refunds", r.WrongRefunds},
		row{"usage miscounted", r.UsageMiscounted}, row{"wrong webhooks", r.WrongWebhooks}, row{"forgeries accepted", r.ForgeriesAccepted},
		row{"left open", r.LeftOpen}, row{"failed requests", r.FailedRequests}, row{"open discrepancies", r.OpenDiscrepancies},
		row{"verify breaches", r.VerifyBreaches})
	for _, example := range r.Examples {
		fmt.Fprintf(&text, "  ! %s\n", example)
	}
	fmt.Fprintf(&text, "\nA plain \"time out, order again\" client, on the first %d deductions and the same faults,\ncharged %d customers twice or more, and took %s too much.\n",
		r.Contrast.Orders, r.Contrast.ChargedTwice, r.Contrast.Overcharged.Format(money.CNY))
	if r.OK {
		text.WriteString("\nPassed: nobody was charged twice, every order was found out, and every paid order was granted once.\n")
	}
	return text.String()
}
