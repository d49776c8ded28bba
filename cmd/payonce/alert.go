package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"payonce/models/alert"
	"payonce/models/app"
)

type alertCommand struct {
	List   alertListCommand   `cmd:"" default:"1" help:"List the destinations. URLs and secrets are never shown."`
	Add    alertAddCommand    `cmd:"" help:"Send every merchant's alerts to a DingTalk, Feishu or WeCom robot, or a webhook."`
	Remove alertRemoveCommand `cmd:"" help:"Remove a destination."`
	Test   alertTestCommand   `cmd:"" help:"Send a test message. Exits 1 unless it is accepted."`
}

type destinationName struct {
	Name string `arg:"" help:"Your name for the destination, such as on-call."`
}

type alertListCommand struct{}

func (alertListCommand) Run(ctx context.Context, s *settings) error {
	return s.withApp(ctx, func(a *app.App) error {
		all, err := a.Alerts.Destinations(ctx)
		if err != nil {
			return err
		}
		lines := []string{"NAME\tKIND\tLANGUAGE\tSIGNED\tADDED"}
		for _, each := range all {
			lines = append(lines, fmt.Sprintf("%s\t%s\t%s\t%t\t%s", each.Name, each.Medium, each.Language, each.Signed, businessTime(each.CreatedAt)))
		}
		return s.print(map[string][]alert.Destination{"destinations": all}, columns(lines))
	})
}

type alertAddCommand struct {
	destinationName
	Kind       alert.Medium   `required:"" enum:"dingtalk,feishu,wecom,webhook" help:"dingtalk, feishu, wecom or webhook."`
	URLFile    *os.File       `name:"url-file" required:"" placeholder:"FILE" help:"The file that holds the URL, which is a secret, or - for standard input."`
	SecretFile *os.File       `placeholder:"FILE" help:"The file that holds the signing secret, if it has one."`
	Language   alert.Language `default:"zh-CN" enum:"zh-CN,en" help:"Of its messages: zh-CN or en."`
	explained
}

func (c alertAddCommand) Run(ctx context.Context, s *settings) error {
	address, addressErr := readOneValue("url-file", c.URLFile)
	secret, secretErr := readOneValue("secret-file", c.SecretFile)
	if err := cmp.Or(addressErr, secretErr); err != nil {
		return err
	}
	return s.withApp(ctx, func(a *app.App) error {
		added, err := a.Alerts.Add(ctx, c.change(), alert.Plan{Name: c.Name, Medium: c.Kind, Language: c.Language, Settings: alert.Settings{URL: address, Secret: secret}})
		if err != nil {
			return err
		}
		return s.print(added, fmt.Sprintf("Added. To try it:\n  payonce alert test %q\n", added.Name))
	})
}

// readOneValue reads a file as an editor saves it. No file is no value, and an empty one is a mistake.
func readOneValue(flag string, file *os.File) (string, error) {
	if file == nil {
		return "", nil
	}
	content, err := io.ReadAll(io.LimitReader(file, 1<<16))
	value := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	if err == nil && value == "" {
		err = errors.New("is empty")
	}
	if err != nil {
		return "", fmt.Errorf("--%s: %w", flag, err)
	}
	return value, nil
}

type alertRemoveCommand struct {
	destinationName
	explained
}

func (c alertRemoveCommand) Run(ctx context.Context, s *settings) error {
	return s.withApp(ctx, func(a *app.App) error {
		if err := a.Alerts.Remove(ctx, c.change(), c.Name); err != nil {
			return asFlag(err)
		}
		return s.print(map[string]string{"removed": c.Name}, "Removed.\n")
	})
}

type alertTestCommand struct{ destinationName }

func (c alertTestCommand) Run(ctx context.Context, s *settings) error {
	return s.withApp(ctx, func(a *app.App) error {
		failure, err := a.Alerts.SendTest(ctx, operator, c.Name)
		if err != nil {
			return err
		}
		document := struct {
			Accepted bool   `json:"accepted"`
			Failure  string `json:"failure,omitempty"`
		}{failure == "", failure}
		if document.Accepted {
			return s.print(document, "Accepted.\n")
		}
		return cmp.Or(s.print(document, ""), errors.New("the message was not accepted: "+failure))
	})
}

type alertSettings struct {
	AlertUnconfirmed time.Duration `env:"PAYONCE_ALERT_UNCONFIRMED" default:"${alertUnconfirmed}" help:"Age at which an unconfirmed order is an alert."`
	AlertUndelivered time.Duration `env:"PAYONCE_ALERT_UNDELIVERED" default:"${alertUndelivered}" help:"How long a grant may fail."`
	AlertSilence     time.Duration `env:"PAYONCE_ALERT_SILENCE" default:"${alertSilence}" help:"How long payments may be found by query with no notification."`
	AlertRejections  int           `env:"PAYONCE_ALERT_REJECTIONS" default:"${alertRejections}" help:"Rejected notifications in ten minutes that are an alert."`
	AlertCertificate time.Duration `env:"PAYONCE_ALERT_CERTIFICATE" default:"${alertCertificate}" help:"Notice of a certificate's expiry."`
	AlertStopped     time.Duration `env:"PAYONCE_ALERT_STOPPED" default:"${alertStopped}" help:"How long a switch may be stopped."`
	AlertBacklog     time.Duration `env:"PAYONCE_ALERT_BACKLOG" default:"${alertBacklog}" help:"How long a webhook may go unaccepted."`
	AlertClearFor    time.Duration `env:"PAYONCE_ALERT_CLEAR_FOR" default:"${alertClearFor}" help:"How long trouble must stay away before its alert recovers."`
	AlertVerifyEvery time.Duration `env:"PAYONCE_ALERT_VERIFY_EVERY" default:"${alertVerifyEvery}" help:"Gap between the workers' runs of verify. 0s: never."`
}

func alertDefaults() kong.Vars {
	p := alert.DefaultPolicy()
	return kong.Vars{
		"alertUnconfirmed": p.Unconfirmed.String(), "alertUndelivered": p.Undelivered.String(), "alertSilence": p.Silence.String(),
		"alertRejections": strconv.Itoa(p.Rejections), "alertCertificate": p.CertificateNotice.String(), "alertStopped": p.Stopped.String(),
		"alertBacklog": p.Backlog.String(), "alertClearFor": p.ClearFor.String(), "alertVerifyEvery": p.VerifyEvery.String(),
	}
}

func (s alertSettings) policy() alert.Policy {
	return alert.Policy{
		Unconfirmed: s.AlertUnconfirmed, Undelivered: s.AlertUndelivered, Silence: s.AlertSilence, Stopped: s.AlertStopped, Backlog: s.AlertBacklog,
		Rejections: s.AlertRejections, CertificateNotice: s.AlertCertificate, ClearFor: s.AlertClearFor, VerifyEvery: s.AlertVerifyEvery,
	}
}

func (s alertSettings) check() error {
	const positive = "must be a duration above zero, such as 10m"
	return cmp.Or(
		need(s.AlertUnconfirmed > 0, "alert-unconfirmed", positive),
		need(s.AlertUndelivered > 0, "alert-undelivered", positive),
		need(s.AlertSilence > 0, "alert-silence", positive),
		need(s.AlertRejections >= 1 && s.AlertRejections <= 5000, "alert-rejections", "must be from 1 to 5000"),
		need(s.AlertCertificate > 0, "alert-certificate", positive),
		need(s.AlertStopped > 0, "alert-stopped", positive),
		need(s.AlertBacklog > 0, "alert-backlog", positive),
		need(s.AlertClearFor > 0, "alert-clear-for", positive),
		need(s.AlertVerifyEvery == 0 || s.AlertVerifyEvery >= 10*time.Minute, "alert-verify-every", "must be 10m or more, or 0s for never"),
	)
}
