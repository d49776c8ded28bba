package msg

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"
	"github.com/nicksnyder/go-i18n/v2/i18n"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/handlers"
	"payonce/models/agreement"
	"payonce/models/alert"
	"payonce/models/approval"
	"payonce/models/audit"
	"payonce/models/clock"
	"payonce/models/desk"
	"payonce/models/gateway"
	"payonce/models/gauge"
	"payonce/models/halt"
	"payonce/models/ledger"
	"payonce/models/mandate"
	"payonce/models/payment"
	"payonce/models/recon"
	"payonce/models/recovery"
	"payonce/models/refund"
	"payonce/models/rekey"
	"payonce/models/staff"
	"payonce/models/subscription"
	"payonce/models/topup"
	"payonce/models/usage"
	"payonce/models/webhook"
)

var placeholder = regexp.MustCompile(`{{.*?}}`)

// placeholders maps each of a language's keys to the placeholders of its message.
func placeholders(t *testing.T, language Language) map[ID][]string {
	names, err := fs.Glob(files, "*."+string(language)+".toml")
	require.NoError(t, err)
	found := map[ID][]string{}
	for _, name := range names {
		content, err := files.ReadFile(name)
		require.NoError(t, err)
		file, err := i18n.ParseMessageFileBytes(content, name, map[string]i18n.UnmarshalFunc{"toml": toml.Unmarshal})
		require.NoError(t, err)
		for _, message := range file.Messages {
			require.NotContains(t, found, ID(message.ID), "%s repeats a key", name)
			require.NotEmpty(t, message.Other, message.ID)
			found[ID(message.ID)] = slices.Sorted(slices.Values(placeholder.FindAllString(message.Other, -1)))
		}
	}
	require.NotEmpty(t, found)
	return found
}

func TestBothLanguagesHaveTheSameKeysAndPlaceholders(t *testing.T) {
	assert.Equal(t, placeholders(t, Chinese), placeholders(t, English))
}

func keys[Value ~string](key func(Value) ID, values ...Value) (ids []ID) {
	for _, value := range values {
		ids = append(ids, key(value))
	}
	return ids
}

func explained[Value ~string](values ...Value) []ID {
	return append(keys(Of, values...), keys(DetailOf, values...)...)
}

func refusalKeys() (ids []ID) {
	for _, remedy := range handlers.Remedies {
		ids = append(ids, Of(remedy.Code))
	}
	return ids
}

func standingKeys() []ID {
	action := func(what webhook.EventType) ID { return Of(audit.Action(what)) }
	return slices.Concat(
		explained(desk.ArrangementKinds...), explained(desk.Interventions...), explained(desk.PlanStates...), keys(Of, desk.Situations...),
		keys(Of, desk.ChallengeStatuses...), explained(gateway.AgreementKinds...), explained(clock.Days, clock.Months),
		keys(Of, agreement.Statuses...), keys(Of, agreement.EndReasons...), keys(Of, topup.Statuses...), keys(Of, topup.PauseReasons...),
		keys(Of, subscription.Statuses...), keys(Of, subscription.EndReasons...), keys(Of, subscription.Automatic, subscription.Manual),
		explained(subscription.Findings...), explained(subscription.AtPeriodEnd, subscription.AtOnce),
		keys(Of, subscription.ActionAddPlan, subscription.ActionRetirePlan),
		keys(Of, mandate.Statuses...), keys(Of, mandate.Periods...), keys(Of, mandate.Awaiting, mandate.Declined, mandate.Lapsed),
		keys(action, slices.Concat(agreement.Happenings, subscription.Happenings, topup.Happenings, mandate.Happenings)...),
	)
}

func TestEveryEnumValueHasAMessage(t *testing.T) {
	known := placeholders(t, Chinese)
	for _, id := range slices.Concat(
		keys(Of, Languages...), keys(Of, staff.Roles...), keys(Of, gateway.Methods...), keys(Of, webhook.Outcomes...),
		keys(Of, payment.Statuses...), keys(Of, payment.Causes...), keys(Of, payment.Steps...), keys(Of, payment.Sources...),
		keys(Of, payment.Verdicts...), keys(Of, payment.Reasons...),
		keys(Of, desk.TaskKinds...), keys(Of, desk.Notes...), keys(Of, desk.AllGoods...), keys(Of, desk.AllAdvice...),
		keys(func(stage desk.Stage) ID { return Of(desk.Reply(stage)) }, desk.Stages...),
		keys(Of, desk.Replies...), explained(desk.RefundStandings...), explained(desk.Progresses...), explained(desk.RefundTroubles...),
		keys(DetailOf, refund.TakeBack, refund.Leave),
		keys(Of, recovery.ActionBegin, recovery.ActionFinish, recovery.ActionAbandon, rekey.ActionRotate),
		keys(Of, desk.Amendments...), keys(Of, desk.KindUsed, desk.KindOpening, desk.KindClosing), explained(ledger.Billings...),
		keys(Of, audit.Staff, audit.APIKey, audit.Command, audit.Engine, audit.Gateway, audit.Buyer, audit.Agent), keys(Of, gateway.MethodChallenge),
		keys(Of, payment.ActionQuery, payment.ActionClose, payment.ActionDeliver, webhook.ActionReplay),
		keys(Of, gateway.PhaseLocal, gateway.PhaseConnect, gateway.PhaseWrite, gateway.PhaseWait, gateway.PhaseRead, gateway.PhaseDone),
		explained(halt.Switches...), keys(Of, halt.Open, halt.Trying), keys(Of, halt.ActionStop, halt.ActionStart, payment.ActionQueryMany, webhook.ActionReplayMany),
		explained(alert.Kinds...), keys(Of, alert.Firing, alert.Recovered), keys(Of, alert.Waiting, alert.Delivered, alert.GaveUp),
		keys(Of, alert.ActionAdd, alert.ActionRemove, alert.ActionTest),
		keys(DetailOf, webhook.WillRetry, webhook.GaveUp),
		explained(gauge.Measures()...), explained(gauge.Rates...), explained(gauge.Parts...), keys(Of, gauge.Spans...),
		keys(Of, refund.Statuses...), keys(Of, refund.Origins...), keys(Of, refund.Causes...), keys(Of, refund.GrantChoices...),
		keys(Of, refund.ActionRetry, refund.ActionQuery, refund.ActionGrant, refund.ActionWithdraw), keys(Of, payment.Resolutions...), keys(Of, ledger.EntryKinds...),
		keys(Of, usage.Kinds...), keys(Of, usage.HoldStatuses...), keys(Of, desk.PriceStates...),
		keys(Of, usage.ActionPrice, usage.ActionCorrect, usage.ActionIssue, ledger.ActionTerms),
		explained(desk.Eligibilities...), explained(desk.Likenesses...),
		keys(Of, approval.Kinds...), keys(Of, approval.Statuses...), keys(Of, approval.Overtakings...), refusalKeys(), standingKeys(),
		explained(gateway.TradeAbsent, gateway.TradeOffered, gateway.TradeWaiting, gateway.TradePaid, gateway.TradeClosed),
		explained(gateway.Operations...), explained(gateway.Outcomes...), explained(payment.Attentions...),
		explained(payment.DiscrepancyKinds...), explained(desk.Moneys...), explained(desk.Stages...),
		explained(recon.States...), explained(recon.ImportOutcomes...), explained(gateway.BillFaults...),
		keys(Of, recon.Stages...), keys(Of, recon.CarryKinds...), keys(Of, recon.ActionRun, recon.ActionSign), keys(Of, staff.Permissions()...),
	) {
		_, found := known[id]
		assert.True(t, found, "there is no message %s", id)
	}
}

func TestEveryKeyInTheCodeHasAMessageAndTheOtherWayRound(t *testing.T) {
	known, used := placeholders(t, Chinese), map[ID]bool{}
	sections := map[string]bool{}
	for id := range known {
		section, _, _ := strings.Cut(string(id), ".")
		// An enum's keys are made by Of and DetailOf.
		if used[id] = strings.Count(string(id), ".") > 1; !used[id] {
			sections[section] = true
		}
	}

	literal, module := regexp.MustCompile(`"([a-z]+)\.[a-z_][a-z_0-9]*"`), os.DirFS("../..")
	for _, pattern := range []string{"views/*/*.go", "handlers/*/*.go", "web/*/*_templ.go"} {
		names, err := fs.Glob(module, pattern)
		require.NoError(t, err)
		for _, name := range names {
			source, err := fs.ReadFile(module, name)
			require.NoError(t, err)
			for _, match := range literal.FindAllStringSubmatch(string(source), -1) {
				id := ID(strings.Trim(match[0], `"`))
				if _, found := known[id]; sections[match[1]] && !strings.HasSuffix(name, "_test.go") && !strings.HasPrefix(name, "handlers/api") {
					assert.True(t, found, "%s uses %s, which has no message", name, id)
					used[id] = true
				}
			}
		}
	}
	for id, isUsed := range used {
		assert.True(t, isUsed, "nothing uses %s", id)
	}
}

func TestChoose(t *testing.T) {
	for want, cases := range map[Language][][]string{
		Chinese: {{}, {"", ""}, {"", "fr, de"}, {"", "*"}, {"", "zh-TW,en;q=0.8"}, {"", "en;q=0.2,zh"}, {"zh-CN", "en"}, {"\x00\xff", ";;"}},
		English: {{"", "en-GB"}, {"", "fr,en;q=0.5"}, {"en", "zh-CN"}, {"<b>", "en-US,zh;q=0.9"}},
	} {
		for _, preferences := range cases {
			assert.Equal(t, want, Choose(preferences...), "%q", preferences)
		}
	}
}

func TestMessagesFollowTheContext(t *testing.T) {
	english := WithLanguage(t.Context(), English)
	assert.Equal(t, "待确认", Name(t.Context(), payment.Unconfirmed))
	assert.Equal(t, "Confirming", Name(english, payment.Unconfirmed))
	assert.Equal(t, "Reason: {{.Reason}} <b>", Fill(english, "timeline.reason", Args{"Reason": "{{.Reason}} <b>"}))
	assert.Contains(t, T(english, "no.such_key"), MissingMark)
}
