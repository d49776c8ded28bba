package main

import (
	"context"
	"fmt"
	"time"

	"github.com/alecthomas/kong"

	"payonce/models/account"
	"payonce/models/app"
	"payonce/models/gateway"
	"payonce/models/gateway/alipay"
	"payonce/models/problem"
)

type channelCommand struct {
	List channelListCommand `cmd:"" help:"List a merchant's channels."`
	Add  struct {
		Alipay alipayCommand `cmd:"" help:"Add an Alipay app, in key or certificate mode. Makes no gateway call."`
	} `cmd:"" help:"Add a channel."`
	Change channelChangeCommand `cmd:"" help:"Change a channel's rate limit."`
	Rotate struct {
		Alipay alipayRotateCommand `cmd:"" help:"Replace the keys that are given, and keep the rest."`
	} `cmd:"" help:"Rotate a channel's keys."`
	EndOverlap channelEndOverlapCommand `cmd:"" help:"Stop believing the gateway's earlier keys now."`
	Check      channelCheckCommand      `cmd:"" help:"Check the keys, the gateway, the clock and the public URL. Exits 1 if a check fails."`
}

// ofChannel is the flags of a command about one channel.
type ofChannel struct {
	ofMerchant
	Channel string `default:"alipay" help:"The channel's name."`
}

type channelDocument struct {
	Merchant      string       `json:"merchant"`
	Name          string       `json:"name"`
	Kind          gateway.Kind `json:"kind"`
	Account       string       `json:"account"`
	NotifyURL     string       `json:"notify_url"`
	RateLimit     int          `json:"rate_limit"`
	OverlapEndsAt *time.Time   `json:"overlap_ends_at"`
}

func describeChannel(a *app.App, merchant *account.Merchant, channel *account.Channel) channelDocument {
	return channelDocument{
		merchant.Name, channel.Name, channel.Kind, channel.Account, a.Payments.Links.Notify(channel.ID),
		channel.RateLimit, channel.KeyOverlaps.End(a.Config.Clock.Now()),
	}
}

// edit makes a change, and prints the channel as it then stands.
func (o ofChannel) edit(ctx context.Context, s *settings, done string, change func(*account.Directory, *account.Merchant) error) error {
	return o.with(ctx, s, func(a *app.App, merchant *account.Merchant) error {
		if err := change(a.Directory, merchant); err != nil {
			return asFlag(err)
		}
		channel, err := a.Directory.ListedChannel(ctx, merchant, o.Channel)
		if err != nil {
			return err
		}
		document := describeChannel(a, merchant, channel)
		return s.print(document, done+"\n"+channelTable(document))
	})
}

func channelTable(documents ...channelDocument) string {
	lines := []string{"NAME\tACCOUNT\tRATE LIMIT\tEARLIER KEY UNTIL\tNOTIFICATION URL"}
	for _, d := range documents {
		overlap := "-"
		if d.OverlapEndsAt != nil {
			overlap = businessTime(*d.OverlapEndsAt)
		}
		lines = append(lines, fmt.Sprintf("%s\t%s\t%d\t%s\t%s", d.Name, d.Account, d.RateLimit, overlap, d.NotifyURL))
	}
	return columns(lines)
}

type channelListCommand struct{ ofMerchant }

func (c channelListCommand) Run(ctx context.Context, s *settings) error {
	return c.with(ctx, s, func(a *app.App, merchant *account.Merchant) error {
		channels, err := a.Directory.Channels(ctx, merchant)
		if err != nil {
			return err
		}
		documents := []channelDocument{}
		for _, channel := range channels {
			documents = append(documents, describeChannel(a, merchant, &channel))
		}
		return s.print(map[string][]channelDocument{"channels": documents}, channelTable(documents...))
	})
}

// alipayKeys are the files that say whom to believe, in key or certificate mode.
type alipayKeys struct {
	AlipayPublicKey kong.FileContentFlag `placeholder:"FILE" help:"Key mode: Alipay's public key, not the app's."`
	AppCert         kong.FileContentFlag `placeholder:"FILE" help:"Certificate mode: appCertPublicKey_*.crt."`
	AlipayCert      kong.FileContentFlag `placeholder:"FILE" help:"Certificate mode: alipayCertPublicKey_RSA2.crt."`
	RootCert        kong.FileContentFlag `placeholder:"FILE" help:"Certificate mode: alipayRootCert.crt."`
}

func (k alipayKeys) into(settings alipay.Settings) account.GatewaySettings {
	settings.AlipayPublicKey, settings.AppCert = string(k.AlipayPublicKey), string(k.AppCert)
	settings.AlipayCert, settings.RootCert = string(k.AlipayCert), string(k.RootCert)
	return account.GatewaySettings{Alipay: &settings}
}

type alipayCommand struct {
	ofMerchant
	Name      string `default:"alipay" help:"The channel's name in orders."`
	RateLimit int    `default:"${rateLimit}" help:"Background calls a second."`
	Replace   bool   `help:"Give an existing channel these settings, with no overlap, keeping its orders and notification URL. Flags left out take their defaults."`

	AppID      string               `required:"" placeholder:"ID" help:"The app's APPID."`
	SellerID   string               `required:"" placeholder:"ID" help:"The merchant's PID, which starts with 2088."`
	PrivateKey kong.FileContentFlag `required:"" placeholder:"FILE" help:"The app's private key: PEM or bare Base64, PKCS#1 or PKCS#8."`
	alipayKeys

	GatewayURL       string `placeholder:"URL" help:"Unset: Alipay's production gateway."`
	QRProduct        string `name:"qr-product" placeholder:"CODE" help:"FACE_TO_FACE_PAYMENT (the default) or QR_CODE_OFFLINE, by contract."`
	DeductionProduct string `placeholder:"CODE" help:"GENERAL_WITHHOLDING (the default) or CYCLE_PAY_AUTH, by contract."`
	SignScene        string `placeholder:"CODE" help:"The scene of agreements, by contract. Unset: INDUSTRY|DIGITAL_MEDIA."`
	explained
}

func (c alipayCommand) Run(ctx context.Context, s *settings) error {
	plan := account.ChannelPlan{Name: c.Name, RateLimit: c.RateLimit, Settings: c.into(alipay.Settings{
		AppID: c.AppID, SellerID: c.SellerID, GatewayURL: c.GatewayURL, PrivateKey: string(c.PrivateKey),
		QRProduct: c.QRProduct, DeductionProduct: c.DeductionProduct, SignScene: c.SignScene,
	})}
	const done = "Saved. Alipay must be able to reach the notification URL; `payonce channel check` tries it."
	return ofChannel{c.ofMerchant, c.Name}.edit(ctx, s, done, func(directory *account.Directory, merchant *account.Merchant) error {
		save := directory.OpenChannel
		if c.Replace {
			save = directory.ReopenChannel
		}
		_, err := save(ctx, c.change(), merchant, plan)
		if problem.CodeOf(err) == problem.AlreadyExists {
			return fmt.Errorf("%w; --name adds another, and --replace gives it these settings", err)
		}
		return err
	})
}

type channelChangeCommand struct {
	ofChannel
	RateLimit int `required:"" placeholder:"N" help:"Background calls a second."`
	explained
}

func (c channelChangeCommand) Run(ctx context.Context, s *settings) error {
	return c.edit(ctx, s, "Changed.", func(directory *account.Directory, merchant *account.Merchant) error {
		return directory.SetRateLimit(ctx, c.change(), merchant, c.Channel, c.RateLimit)
	})
}

type alipayRotateCommand struct {
	ofChannel
	PrivateKey kong.FileContentFlag `placeholder:"FILE" help:"The app's new private key, which signs from now on."`
	alipayKeys
	Overlap time.Duration `default:"${channelOverlap}" help:"How long Alipay's old key or certificate is still believed."`
	explained
}

func (c alipayRotateCommand) Run(ctx context.Context, s *settings) error {
	fresh := c.into(alipay.Settings{PrivateKey: string(c.PrivateKey)})
	return c.edit(ctx, s, "Rotated. Now run `payonce channel check`.", func(directory *account.Directory, merchant *account.Merchant) error {
		return directory.RotateChannelKeys(ctx, c.change(), merchant, c.Channel, fresh, c.Overlap)
	})
}

type channelEndOverlapCommand struct {
	ofChannel
	explained
}

func (c channelEndOverlapCommand) Run(ctx context.Context, s *settings) error {
	return c.edit(ctx, s, "Only the gateway's newest key is believed now.", func(directory *account.Directory, merchant *account.Merchant) error {
		return directory.EndChannelOverlap(ctx, c.change(), merchant, c.Channel)
	})
}
