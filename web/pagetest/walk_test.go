package pagetest

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/PuerkitoBio/goquery"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers/api"
	"payonce/handlers/console"
	"payonce/models/account"
	"payonce/models/staff"
	"payonce/web"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

// openRoutes need no login and no API key.
var openRoutes = regexp.MustCompile(`^/(notify/|static/|pay/|setup/|` + staff.LinkPrefix[1:] + `|language/|openapi|(login|login/code|logout|docs|healthz|readyz)$)`)

var pathParameter = regexp.MustCompile(`:\w+`)

var formRefusals = []int{http.StatusBadRequest, http.StatusConflict, http.StatusUnprocessableEntity}

// estate is one merchant with a record of every sort that a route can name.
type estate struct {
	*apptest.World
	// records gives each parameter of a path its value. query names the rest.
	records map[string]string
	query   string
	// telltales are texts that only this merchant's records hold.
	telltales []string
}

func newEstate(t *testing.T) estate {
	w := newWorld(t)
	listen(w, http.StatusInternalServerError)
	s := qr(w, "secret-order")
	s.request.Customer = "secret-customer"
	order := s.create().pay().payAgain().order
	inDoubt(w, "secret-doubt")
	qr(w, "secret-fault").failing(sandbox.Charge, sandbox.InvalidSignature).create()
	s.notify(map[string]string{"out_trade_no": "SECRETSTRAY", "trade_no": "secret-stray"})
	awaitDeliveries(w, "true", 1)

	asker := newMember(w, "asker@example.com", staff.Support)
	customer := fmt.Sprintf("/customers/%d?name=secret-customer", w.Account().ID)
	_, gift := asker.reviewGift(customer, "5")
	asker.act(goodwillOf(customer), gift)
	asker.askFor(acceptLatest(w, order), "secret-reason")

	e := estate{World: w, records: map[string]string{":id": string(order.ID)}, telltales: []string{"secret-", "SECRET", w.Name, string(order.OutTradeNo)}}
	for parameter, query := range map[string]string{
		":event": "min(event_id) FROM webhook_deliveries", ":refund": "id FROM refunds", ":request": "id FROM approvals WHERE kind <> 'refund'",
		":gift": "reference FROM ledger_entries WHERE kind = 'goodwill'", ":merchant": "id FROM merchants", ":key": "id FROM api_keys",
		":channel": "id FROM channels", ":member": "id FROM staff_members",
	} {
		e.records[parameter] = e.read("SELECT " + query)
	}
	e.query = "?name=secret-customer&receipt=" + e.read("SELECT max(id) FROM receipts")
	for _, parameter := range []string{":id", ":event", ":refund", ":request", ":gift", ":channel"} {
		e.telltales = append(e.telltales, e.records[parameter])
	}
	e.addDay()
	e.addDiscrepancy()
	e.addInvoice()
	e.addUsage()
	e.addUsageBill()
	e.addModelCall()
	e.addArrangements()
	return e
}

func (e estate) read(query string) (text string) {
	require.NoError(e.T, e.DB.With(e.T.Context()).Raw(query).Scan(&text).Error)
	require.NotEmpty(e.T, text, query)
	return text
}

func (e estate) pathOf(route web.Route) string {
	query := e.query
	if strings.HasPrefix(route.Path, "/usage/events/") {
		// Other routes mean other things by id.
		query += "&id=secret-event"
	}
	return pathParameter.ReplaceAllStringFunc(route.Path, func(parameter string) string {
		require.Contains(e.T, e.records, parameter, "the walk needs a record for each parameter")
		return e.records[parameter]
	}) + query
}

// newMember adds a member, limited to some merchants if any are given, and logs them in.
func newMember(w *apptest.World, email string, role staff.Role, merchants ...account.MerchantID) *visitor {
	added, err := w.Staff.Add(w.T.Context(), apptest.Operator, email, password, role)
	require.NoError(w.T, err)
	_, err = w.Staff.Limit(w.T.Context(), staff.Decision{By: apptest.Operator}, added.ID, merchants)
	require.NoError(w.T, err)
	v := stranger(w.T, w.URL)
	v.act("/login", url.Values{"email": {email}, "password": {password}})
	return v
}

func TestEveryRouteWithEveryRoleAndWithNone(t *testing.T) {
	e := newEstate(t)
	visitors := map[*visitor]staff.Role{}
	for _, role := range staff.Roles {
		visitors[member(e.World, role)] = role
	}
	limited := newMember(e.World, "limited@example.com", staff.Finance, e.Account().ID)
	visitors[limited] = staff.Finance

	table, walked := web.ConsoleRoutes(&console.Handler{}), 0
	for _, registered := range web.New(e.App, web.Options{}).Routes() {
		name := registered.Method + " " + registered.Path
		at := slices.IndexFunc(table, func(r web.Route) bool { return r.Method == registered.Method && r.Path == registered.Path })
		switch {
		case openRoutes.MatchString(registered.Path):
			assert.Negative(t, at, "%s is both in the table and known to be open", name)
		case strings.HasPrefix(registered.Path, api.Prefix):
			for v := range visitors {
				assert.Equal(t, http.StatusUnauthorized, v.send(registered.Method, registered.Path, "").status, "%s takes a login for a key", name)
			}
		case assert.GreaterOrEqual(t, at, 0, "%s must be either in the table or known to be open", name):
			e.walk(table[at], visitors)
			walked++
		}
	}
	assert.Equal(t, len(table), walked, "a route is in the table twice, or is not registered")
	assert.Zero(t, e.Count("SELECT count(*) FROM audit_entries WHERE actor_name LIKE 'viewer%' AND action NOT LIKE 'staff.%'"))
}

func (e estate) walk(route web.Route, visitors map[*visitor]staff.Role) {
	t, path, name := e.T, e.pathOf(route), route.Method+" "+route.Path
	assert.Contains(t, staff.Permissions(), route.Needs, name)
	assert.False(t, route.Method != http.MethodGet && route.Needs != staff.ManageOwnLogin && staff.Viewer.Can(route.Needs), "a viewer may change things by %s", name)

	for _, outsider := range []*visitor{stranger(t, e.URL), stranger(t, e.URL).with("Authorization", "Bearer "+e.APIKey)} {
		assert.Regexp(t, "^/login", outsider.send(route.Method, path, "").location(), name)
	}
	for v, role := range visitors {
		if got := v.send(route.Method, path, ""); role.Can(route.Needs) {
			// A post of nothing may be refused for what it lacks, but not for who sent it.
			refusedForm := route.Method == http.MethodPost && slices.Contains(formRefusals, got.status)
			assert.True(t, got.status < http.StatusBadRequest || refusedForm, "%s as %s answers %d", name, role, got.status)
			assert.NotContains(t, got.location(), "/login", "%s as %s", name, role)
		} else {
			assert.Equal(t, http.StatusForbidden, got.status, "%s as %s", name, role)
		}
	}
}

// contents is a digest of each table that an action could change, less those that webhooks, heartbeats and logins change by themselves.
func (e estate) contents() string {
	return e.read(`SELECT string_agg(tablename || ' ' || md5(query_to_xml(format('SELECT t::text FROM %I t ORDER BY 1', tablename), true, false, '')::text), E'\n' ORDER BY tablename)
		FROM pg_tables WHERE schemaname = current_schema() AND tablename !~ '^(river_|heartbeats$|order_repeats$|staff_logins$|webhook_deliveries$)'`)
}

func TestEveryRouteWithAMemberOfAnotherMerchant(t *testing.T) {
	e := newEstate(t)
	other, err := e.Directory.MerchantNamed(t.Context(), e.AddMerchant("other").Name)
	require.NoError(t, err)
	// Finance holds every permission that a limited member can.
	outsider := newMember(e.World, "outsider@example.com", staff.Finance, other.ID)
	insider := newMember(e.World, "insider@example.com", staff.Finance, e.Account().ID)
	form := url.Values{
		"reason": {"why"}, "amount": {"1"}, "unit": {"credits"}, "text": {"a note"}, "key": {"k"}, "step": {"give"}, "grant": {"leave"}, "grant_reason": {"why"},
	}.Encode()
	shows := func(got page) bool {
		return slices.ContainsFunc(e.telltales, func(telltale string) bool { return strings.Contains(got.text("main")+got.links(), telltale) })
	}

	before, lists := e.contents(), 0
	for _, route := range web.ConsoleRoutes(&console.Handler{}) {
		name := route.Method + " " + route.Path
		switch {
		case pathParameter.MatchString(route.Path):
			got, missing := outsider.send(route.Method, e.pathOf(route), form), outsider.send(route.Method, pathParameter.ReplaceAllString(route.Path, "999")+e.query, form)
			assert.Equal(t, map[bool]int{true: http.StatusNotFound, false: http.StatusForbidden}[staff.Finance.Can(route.Needs)], got.status, name)
			assert.Equal(t, missing.status, got.status, name)
			assert.Equal(t, missing.text("main > :not(#flash)"), got.text("main > :not(#flash)"), name)
		case route.Method == http.MethodGet:
			for _, query := range []string{"", "?order=" + e.records[":id"], "?merchant=" + e.records[":merchant"]} {
				got := outsider.get(route.Path + query)
				assert.Zero(t, got.Find(".sidebar .count").Length(), name)
				assert.False(t, got.Find("tbody a, .queue").Length() > 0 && shows(got), "%s%s shows another merchant's record", name, query)
				assert.False(t, query == "" && shows(got), "%s names another merchant", name)
			}
			if shows(insider.get(route.Path)) {
				lists++
			}
		}
	}
	assert.GreaterOrEqual(t, lists, 8, "the lists must have had something to hide")
	assert.Equal(t, before, e.contents())

	for _, text := range []string{
		"secret-order", "secret-customer", "secret-stray", secondTrade, e.records[":id"], e.records[":event"], e.records[":refund"], e.records[":request"], e.records[":gift"],
		"secret-subscriber", "secret-challenge", e.records[":sub"], e.records[":top"], e.records[":mnd"], e.read("SELECT min(no) FROM agreements"),
		"19.90 today", "today",
		e.read("SELECT min(id) FROM attempts"), e.read("SELECT min(id) FROM notifications"), e.read("SELECT min(status_token) FROM orders"),
	} {
		assert.Equal(t, "No order found", outsider.open(searchFor(text)).text(".empty h2"), text)
		assert.Zero(t, insider.get(searchFor(text)).Find(".empty").Length(), text)
	}
}

// links leaves out those of exports, which repeat the visitor's own query.
func (p page) links() string {
	return strings.Join(p.Find("main [href]:not([data-export]), main [action]").Map(func(_ int, found *goquery.Selection) string {
		return found.AttrOr("href", found.AttrOr("action", ""))
	}), " ")
}
