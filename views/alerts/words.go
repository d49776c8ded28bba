// Package alerts is the page of alerts, and the words of their messages.
package alerts

import (
	"context"
	"strconv"
	"strings"

	"payonce/models/alert"
	"payonce/models/halt"
	"payonce/views/msg"
	"payonce/views/ui"
)

// Wording implements alert.Wording. Every message holds "PayOnce", which can be a robot's keyword.
func Wording(language alert.Language, n alert.Notice) string {
	ctx := msg.WithLanguage(context.Background(), msg.Language(language))
	args := msg.Args{
		"Title": msg.Name(ctx, n.Kind), "Where": where(ctx, n.Placed), "Since": ui.Stamp(n.Since), "Link": n.Link,
	}
	if n.News == alert.Test {
		return msg.Fill(ctx, "alerts.message_test", args)
	}
	if n.News == alert.Recovered {
		args["Until"] = ui.Stamp(*n.ClearSince)
		return msg.Fill(ctx, "alerts.message_recovered", args)
	}
	args["What"], args["Runbook"] = what(ctx, n.Alert), msg.T(ctx, msg.DetailOf(n.Kind))
	return msg.Fill(ctx, "alerts.message_firing", args)
}

func where(ctx context.Context, a alert.Placed) string {
	if a.MerchantID == nil {
		return msg.T(ctx, "alerts.everywhere")
	}
	return strings.TrimSuffix(a.Merchant+" · "+a.Channel, " · ")
}

// Summary is a kind as the key of the sentence that says what was found.
type Summary string

func what(ctx context.Context, a alert.Alert) string {
	args := msg.Args{"Count": strconv.Itoa(a.Records), "Detail": a.Detail, "Subject": a.Subject}
	if a.Kind == alert.SwitchLeftOn {
		args["Subject"] = msg.Name(ctx, halt.Switch(a.Subject))
	}
	return msg.Fill(ctx, msg.Of(Summary(a.Kind)), args)
}

// records is the page on which an alert is looked into. It is empty if there is none.
func records(a alert.Alert) string {
	switch a.Kind {
	case alert.UnconfirmedOrder:
		return "/orders?status=unconfirmed&merchant=" + strconv.FormatInt(int64(*a.MerchantID), 10)
	case alert.UndeliveredGrant:
		return "/?kind=order"
	case alert.NoNotifications:
		return "/notifications"
	case alert.RejectedNotifications:
		return "/notifications?verdict=rejected"
	case alert.OverdueBill:
		return "/?kind=bill"
	case alert.OpenBreaker, alert.SwitchLeftOn:
		return "/switches"
	case alert.MisconfiguredChannel:
		return "/?kind=channel"
	case alert.WebhookBacklog:
		return "/?kind=webhook"
	case alert.SubscriptionReview:
		return "/?kind=subscription"
	case alert.SilentWorkers:
		return "/health"
	default:
		return ""
	}
}
