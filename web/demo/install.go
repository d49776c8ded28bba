package demo

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"errors"

	"golang.org/x/sync/errgroup"

	"payonce/models/account"
	"payonce/models/audit"
	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/gateway/alipay"
	"payonce/models/money"
	"payonce/models/problem"
	"payonce/web/sandbox"
)

const (
	merchantName = "demo-ai"
	contact      = "support@example.com"

	mainChannel = "alipay"
	// retiredChannel is for an app that the sandbox does not know, so its calls are refused as misconfigured.
	retiredChannel = "alipay-retired"

	appID           = "2021000000000001"
	retiredAppID    = "2021000000000002"
	sellerID        = "2088000000000001"
	retiredSellerID = "2088000000000002"
	keyBits         = 2048
)

var installer = audit.Actor{Kind: audit.Command}

func (d *Demo) setUp(ctx context.Context) (err error) {
	directory, kept := d.app.Directory, &d.folder.record
	if err := d.beginSeeding(ctx); err != nil {
		return err
	}
	d.clock.Shift(kept.Ahead)
	d.rewind()
	d.caller, err = directory.Authenticate(ctx, kept.APIKey)
	if problem.CodeOf(err) == problem.Unauthorized {
		if err := d.install(ctx); err != nil {
			return err
		}
		d.caller, err = directory.Authenticate(ctx, kept.APIKey)
	}
	if err != nil {
		return err
	}
	if d.gateway, err = openGateway(d.app.Config, d.folder); err != nil {
		return err
	}
	// A kill may have left the account empty, in the middle of the sample that empties it.
	d.gateway.SetMerchantFunds(true)
	d.arrangeBills()
	d.inbox = newInbox(directory, d.caller.Merchant.ID)
	return d.connect(ctx)
}

// beginSeeding counts this start if it has anything to play. A database with no merchant has all of it.
func (d *Demo) beginSeeding(ctx context.Context) error {
	merchants, err := d.app.Directory.Merchants(ctx)
	if err != nil {
		return err
	}
	return d.folder.update(func(r *record) {
		if len(merchants) == 0 {
			*r = record{Logins: r.Logins, FirstDay: r.FirstDay, Misprints: map[gateway.OutTradeNo]money.Amount{}}
		}
		r.FirstDay = cmp.Or(r.FirstDay, clock.DayOf(d.clock.Now()))
		if !r.Seeded {
			r.Seedings++
		}
	})
}

// install adds the staff, the keys and the merchant. It may follow an install that was cut short, or
// the revoking of the API key.
func (d *Demo) install(ctx context.Context) error {
	installed := d.folder.record
	var slow errgroup.Group
	for _, login := range installed.Logins {
		slow.Go(func() error {
			_, err := d.app.Staff.Add(ctx, installer, login.Email, login.Password, login.Role)
			return unlessExists(err)
		})
	}
	for _, stored := range []*[]byte{&installed.SandboxKey, &installed.AppKey} {
		if *stored != nil {
			continue
		}
		slow.Go(func() error {
			key, err := rsa.GenerateKey(rand.Reader, keyBits)
			if err == nil {
				*stored = x509.MarshalPKCS1PrivateKey(key)
			}
			return err
		})
	}
	slow.Go(func() (err error) {
		installed.APIKey, err = d.addMerchant(ctx)
		return err
	})
	if err := slow.Wait(); err != nil {
		return err
	}
	return d.folder.update(func(r *record) { *r = installed })
}

func unlessExists(err error) error {
	if problem.CodeOf(err) == problem.AlreadyExists {
		return nil
	}
	return err
}

func (d *Demo) addMerchant(ctx context.Context) (apiKey string, err error) {
	credentials, err := d.app.Directory.AddMerchant(ctx, installer, merchantName, account.Profile{})
	if problem.CodeOf(err) != problem.AlreadyExists {
		return credentials.APIKey, err
	}
	merchant, err := d.app.Directory.MerchantNamed(ctx, merchantName)
	if err != nil {
		return "", err
	}
	return d.app.Directory.IssueKey(ctx, installer, merchant)
}

// connect points the main channel and the webhooks at the present address.
func (d *Demo) connect(ctx context.Context) error {
	directory, merchant := d.app.Directory, d.caller.Merchant
	appKey, err := x509.ParsePKCS1PrivateKey(d.folder.record.AppKey)
	if err != nil {
		return err
	}
	d.appKey = &appKey.PublicKey
	d.gateway.AddApp(sandbox.App{ID: appID, SellerID: sellerID, PublicKey: d.appKey})
	if d.folder.record.Ahead > 0 {
		d.enrolRetiredApp()
	}
	if err := d.connectChannel(ctx, mainChannel, appID, sellerID); err != nil {
		return err
	}
	channel, err := d.channel(ctx, mainChannel)
	if err != nil {
		return err
	}
	d.gateway.SetApplicationGateway(appID, d.app.Payments.Links.Notify(channel.ID))
	if err := d.connectProvider(ctx); err != nil {
		return err
	}
	profile := account.Profile{Contact: contact, WebhookURL: d.app.Config.PublicURL + webhookPath}
	if err := directory.SetProfile(ctx, installer, merchant, profile); err != nil {
		return err
	}
	d.caller.Merchant, err = directory.Merchant(ctx, merchant.ID)
	return err
}

// enrolRetiredApp mends the misconfigured channel, which would otherwise miss a bill for each day that the clock is moved.
func (d *Demo) enrolRetiredApp() {
	d.gateway.AddApp(sandbox.App{ID: retiredAppID, SellerID: retiredSellerID, PublicKey: d.appKey})
}

func (d *Demo) connectChannel(ctx context.Context, name, appID, sellerID string) error {
	settings := account.GatewaySettings{Alipay: &alipay.Settings{
		AppID: appID, SellerID: sellerID, GatewayURL: d.gateway.GatewayURL(),
		PrivateKey: base64.StdEncoding.EncodeToString(d.folder.record.AppKey), AlipayPublicKey: d.gateway.PublicKeyPEM(),
	}}
	_, err := d.app.Directory.ReplaceChannel(ctx, installer, d.caller.Merchant, name, account.DefaultRateLimit, settings)
	if errors.Is(err, account.ErrNoChannel) {
		_, err = d.app.Directory.AddChannel(ctx, installer, d.caller.Merchant, name, account.DefaultRateLimit, settings)
	}
	return err
}

func (d *Demo) channel(ctx context.Context, name string) (*account.Channel, error) {
	return d.app.Directory.ChannelNamed(ctx, d.caller.Merchant.ID, name)
}
