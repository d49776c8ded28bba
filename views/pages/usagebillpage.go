package pages

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"payonce/models/account"
	"payonce/models/desk"
	"payonce/models/gateway"
	"payonce/models/ledger"
	"payonce/models/money"
	"payonce/models/payment"
	"payonce/models/staff"
	"payonce/models/usage"
	"payonce/views/msg"
	"payonce/views/ui"
)

// UsageBillPage is a usage bill's page.
type UsageBillPage struct {
	*desk.UsageBillFile
	// Shown is the last of Versions, or a running bill's usage so far.
	Shown usage.Version
	Links payment.Links
	Now   time.Time
}

func (p UsageBillPage) actions(ctx context.Context) []recordAction {
	issue := recordAction{path: "/issue", label: "usagebill.issue", needs: staff.ManageBilling, reviewed: true}
	link := recordAction{path: "/link", label: "paylink.start", needs: staff.ManageBilling, reviewed: true, emphasis: ui.Primary}
	switch status := p.Status(); {
	case status == usage.Running:
		link.blocked = "paylink.not_issued"
		return forRole(ctx, issue, link)
	case status != usage.Unpaid:
		link.blocked = "paylink.settled"
	case p.OpenOrder() != nil:
		link.blocked = "paylink.has_one"
	}
	return forRole(ctx, link)
}

// usageOfHolder is the usage ledger, narrowed to one customer and by any further filters.
func usageOfHolder(holder ledger.Holder, filters url.Values) string {
	query := url.Values{"merchant": {strconv.FormatInt(int64(holder.MerchantID), 10)}, "customer": {string(holder.Customer)}}
	maps.Copy(query, filters)
	return "/usage?" + query.Encode()
}

func (p UsageBillPage) entriesPath() string {
	return usageOfHolder(p.Holder, url.Values{"bill": {string(p.ID)}})
}

func usageBillVersionPath(id usage.BillID, version int) string {
	return ui.Link(UsageBillPath(id), "version", strconv.Itoa(version))
}

func versionName(ctx context.Context, version int) string {
	return msg.Fill(ctx, "usagebill.version_no", msg.Args{"Version": strconv.Itoa(version)})
}

// meterWords names a meter that PayOnce knows. A merchant's own stays as it is.
func meterWords(ctx context.Context, meter usage.Meter) string {
	return nameOrRaw(ctx, string(meter), msg.Of(meter))
}

// versionCell is one figure of one version. change is empty unless it differs from the version before.
type versionCell struct{ figure, detail, change string }

// versionRow is one line or total across the versions.
type versionRow struct {
	label, detail string
	sum           bool
	cells         []versionCell
}

func (r versionRow) differs() bool {
	return slices.ContainsFunc(r.cells, func(cell versionCell) bool { return cell.change != "" })
}

func signedFigure(change decimal.Decimal) string {
	if change.IsPositive() {
		return "+" + ui.Figure(change)
	}
	return ui.Figure(change)
}

func (p UsageBillPage) across(row versionRow, value func(usage.Version) decimal.Decimal, write func(decimal.Decimal) string) versionRow {
	for i, version := range p.Versions {
		cell := versionCell{figure: write(value(version))}
		switch change := value(version).Sub(value(p.Versions[max(i-1, 0)])); change.Sign() {
		case 1:
			cell.change = "+" + write(change)
		case -1:
			cell.change = write(change)
		}
		row.cells = append(row.cells, cell)
	}
	return row
}

// comparison has a row for each line that any of the versions has, and then the totals.
func (p UsageBillPage) comparison(ctx context.Context) (rows []versionRow) {
	type lineKey struct {
		model usage.Model
		meter usage.Meter
		rate  ledger.Quantity
	}
	lines := map[lineKey]map[int]usage.BillLine{}
	for _, version := range p.Versions {
		for _, line := range version.Lines {
			key := lineKey{line.Model, line.Meter, line.Rate}
			if lines[key] == nil {
				lines[key] = map[int]usage.BillLine{}
			}
			lines[key][version.Version] = line
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(lines), func(a, b lineKey) int {
		return cmp.Or(cmp.Compare(a.model, b.model), cmp.Compare(a.meter, b.meter), exactly(a.rate).Cmp(exactly(b.rate)))
	}) {
		row := p.across(versionRow{label: string(key.model) + " · " + meterWords(ctx, key.meter), detail: "× " + ui.Units(exactly(key.rate), p.Unit)},
			func(v usage.Version) decimal.Decimal { return decimal.NewFromInt(lines[key][v.Version].Quantity) }, ui.Figure)
		for i, version := range p.Versions {
			row.cells[i].detail = ui.Units(exactly(lines[key][version.Version].Amount), p.Unit)
		}
		rows = append(rows, row)
	}
	counting := func(quantity decimal.Decimal) string { return ui.Units(quantity, p.Unit) }
	return append(rows,
		p.across(versionRow{label: msg.T(ctx, "usagebill.used"), sum: true}, func(v usage.Version) decimal.Decimal { return v.Used }, counting),
		p.across(versionRow{label: msg.T(ctx, "usagebill.covered")}, coveredByCredit, counting),
		p.across(versionRow{label: msg.T(ctx, "usagebill.amount"), sum: true},
			func(v usage.Version) decimal.Decimal { return decimal.NewFromInt(int64(v.Amount)) },
			func(fen decimal.Decimal) string { return money.Amount(fen.IntPart()).Format(money.CNY) }),
	)
}

// exactly reads a line's figure, which is empty in a version that lacks the line.
func exactly(quantity ledger.Quantity) decimal.Decimal { return cmp.Or(quantity, "0").Exact() }

func coveredByCredit(version usage.Version) decimal.Decimal { return version.Used.Sub(version.Due) }

func inYuan(amount decimal.Decimal) string { return ui.Figure(amount) + " " + string(money.CNY) }

// PayLinkForm is the review of a pay link, with its choices as they were last sent.
type PayLinkForm struct {
	UsageBillPage
	Channels []account.Channel
	Channel  string
	Method   gateway.Method
	Days     string
	Fault    msg.ID
}

// qrLifetime is how long the gateway lets a QR code be scanned.
const qrLifetime = 2 * time.Hour

var (
	// payLinkMethods are those that the buyer's page can take a payment by.
	payLinkMethods = []gateway.Method{gateway.MethodPage, gateway.MethodWap, gateway.MethodQR}
	payLinkDays    = []int{3, 7, 15}
)

// Request returns what the form asks for. valid is false if that is not among its choices.
func (f PayLinkForm) Request(version int) (request usage.PaymentRequest, valid bool) {
	days, err := strconv.Atoi(f.Days)
	life := time.Duration(days) * 24 * time.Hour
	if f.Method == gateway.MethodQR {
		life = qrLifetime
	}
	request = usage.PaymentRequest{Version: version, Channel: f.Channel, Method: f.Method, ExpiresIn: new(int(life / time.Second))}
	return request, err == nil && slices.Contains(payLinkDays, days) && slices.Contains(payLinkMethods, f.Method)
}

func (f PayLinkForm) channelOptions() (options []ui.Option) {
	for _, channel := range f.Channels {
		options = append(options, ui.Option{Value: channel.Name, Label: channel.Name})
	}
	return options
}

func payLinkDayOptions(ctx context.Context) (options []ui.Option) {
	for _, days := range payLinkDays {
		options = append(options, ui.Option{Value: strconv.Itoa(days), Label: counted(ctx, "paylink.days", days)})
	}
	return options
}

// billOrderWords stand in for the sentences that speak of grants, of a purchase or of ordering again.
var billOrderWords = map[msg.ID]msg.ID{
	msg.Of(desk.AdviceDeliver):      "billorder.advice_deliver",
	msg.Of(desk.AdviceMayReorder):   "billorder.advice_new_link",
	msg.Of(desk.AdviceReleased):     "billorder.advice_released",
	msg.Of(desk.AdviceReviewRefund): "billorder.advice_portal",
	msg.Of(desk.AdviceReviewLate):   "billorder.advice_late",
	msg.Of(payment.CauseCreated):    "billorder.created",
	msg.Of(desk.NoteSuperseded):     "billorder.note_superseded",

	msg.Of(desk.ReplyPaidOnly):               "billorder.reply_paid",
	msg.Of(desk.Reply(desk.StageDelivering)): "billorder.reply_delivering",
	msg.Of(desk.Reply(desk.StageSuperseded)): "billorder.reply_superseded",
	msg.Of(desk.Reply(desk.StageClosed)):     "billorder.reply_closed",
	msg.Of(desk.Reply(desk.StageFailed)):     "billorder.reply_failed",
	msg.Of(desk.Reply(desk.StageReleased)):   "billorder.reply_released",

	msg.DetailOf(desk.StagePaid):       "billorder.stage_paid",
	msg.DetailOf(desk.StageDelivering): "billorder.stage_delivering",
	msg.DetailOf(desk.StageSuperseded): "billorder.stage_superseded",
	msg.DetailOf(desk.StageClosed):     "billorder.stage_not_charged",
	msg.DetailOf(desk.StageFailed):     "billorder.stage_not_charged",
	msg.DetailOf(desk.StageReleased):   "billorder.stage_released",

	"verdict.goods":          "billorder.settled_question",
	"refund.portal_no_grant": "billorder.portal_refund",
}

// wordedFor returns the form of a message that is true of this order.
func wordedFor(order *payment.Order, id msg.ID) msg.ID {
	switch order.Purpose.Kind {
	case "":
		return id
	case usage.ForBill:
		return cmp.Or(billOrderWords[id], id)
	}
	return cmp.Or(arrangementOrderWords[id], id)
}
