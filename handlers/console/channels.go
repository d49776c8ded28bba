package console

import (
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/a-h/templ"
	"github.com/labstack/echo/v4"
	"golang.org/x/text/width"

	"payonce/handlers"
	"payonce/models/account"
	"payonce/models/gateway/alipay"
	"payonce/views/pages"
)

// OnChannel makes a handler of a page about the channel that the path names.
func (h *Handler) OnChannel(act func(echo.Context, pages.ChannelFile) error) echo.HandlerFunc {
	return h.OnMerchant(func(c echo.Context, merchant *account.Merchant) error {
		channels, err := h.Directory.Channels(c.Request().Context(), merchant)
		if err != nil {
			return err
		}
		for _, channel := range channels {
			if channel.ID != account.ChannelID(c.Param("channel")) {
				continue
			}
			file := pages.ChannelFile{
				Merchant: merchant, Channel: &channel, NotifyURL: h.Payments.Links.Notify(channel.ID),
				OverlapEnd: channel.KeyOverlaps.End(h.Config.Clock.Now()),
			}
			// Keys that do not load leave the page standing: its check says what is wrong.
			if h.Directory.Connect(&channel) == nil {
				file.Setup = new(channel.Gateway.Setup())
			}
			return act(c, file)
		}
		return account.ErrNoChannel
	})
}

// Channel shows a channel's settings.
func (h *Handler) Channel(c echo.Context, file pages.ChannelFile) error {
	return handlers.Render(c, http.StatusOK, pages.Channel(file, nil))
}

// CheckChannel checks a channel, and shows the findings.
func (h *Handler) CheckChannel(c echo.Context, file pages.ChannelFile) error {
	report, err := h.Checker.Check(c.Request().Context(), actor(c), file.Merchant, *file.Channel)
	if err != nil {
		return err
	}
	return handlers.Render(c, http.StatusOK, pages.Channel(file, report))
}

func alipaySettings(values url.Values) account.GatewaySettings {
	return account.GatewaySettings{Alipay: &alipay.Settings{
		AppID: values.Get("app-id"), SellerID: values.Get("seller-id"), GatewayURL: values.Get("gateway-url"),
		QRProduct: values.Get("qr-product"), DeductionProduct: values.Get("deduction-product"), SignScene: values.Get("sign-scene"),
		PrivateKey: values.Get("private-key"), AlipayPublicKey: values.Get("alipay-public-key"),
		AppCert: values.Get("app-cert"), AlipayCert: values.Get("alipay-cert"), RootCert: values.Get("root-cert"),
	}}
}

// rateLimitOf is zero for what is not a number, which the model refuses.
func rateLimitOf(values url.Values) int {
	rateLimit, _ := strconv.Atoi(strings.TrimSpace(width.Fold.String(values.Get("rate-limit"))))
	return rateLimit
}

// AddAlipay adds an Alipay app as a channel.
func (h *Handler) AddAlipay(c echo.Context, merchant *account.Merchant) error {
	return h.serveSetting(c, setting{
		page:    func(form pages.SettingForm) templ.Component { return pages.AddAlipay(merchant, form) },
		initial: url.Values{"name": {string(alipay.Kind)}, "rate-limit": {strconv.Itoa(account.DefaultRateLimit)}},
		back:    pages.MerchantPath(merchant.ID), adds: true,
		save: func(values url.Values, change account.Change) error {
			plan := account.ChannelPlan{Name: strings.TrimSpace(values.Get("name")), RateLimit: rateLimitOf(values), Settings: alipaySettings(values)}
			channel, err := h.Directory.OpenChannel(c.Request().Context(), change, merchant, plan)
			if err != nil {
				return err
			}
			return h.saved(c, nil, pages.ChannelPath(channel), "channels.added")
		},
	})
}

// SetRateLimit changes a channel's rate limit.
func (h *Handler) SetRateLimit(c echo.Context, file pages.ChannelFile) error {
	back := pages.ChannelPath(file.Channel)
	return h.serveSetting(c, setting{
		page: file.SetRateLimit, initial: url.Values{"rate-limit": {strconv.Itoa(file.Channel.RateLimit)}}, back: back,
		save: func(values url.Values, change account.Change) error {
			err := h.Directory.SetRateLimit(c.Request().Context(), change, file.Merchant, file.Channel.Name, rateLimitOf(values))
			return h.saved(c, err, back, "setting.saved")
		},
	})
}

// RotateChannelKeys replaces a channel's keys, after a review.
func (h *Handler) RotateChannelKeys(c echo.Context, file pages.ChannelFile) error {
	back := pages.ChannelPath(file.Channel)
	return h.serveSetting(c, setting{
		page: file.RotateKeys, initial: url.Values{"overlap": {account.DefaultChannelOverlap.String()}}, back: back,
		save: func(values url.Values, change account.Change) error {
			overlap, err := overlapOf(values)
			if err == nil {
				err = h.Directory.RotateChannelKeys(c.Request().Context(), change, file.Merchant, file.Channel.Name, alipaySettings(values), overlap)
			}
			return h.saved(c, err, back, "channels.rotated")
		},
	})
}

// EndChannelOverlap stops believing the gateway's earlier keys, after a review.
func (h *Handler) EndChannelOverlap(c echo.Context, file pages.ChannelFile) error {
	back := pages.ChannelPath(file.Channel)
	return h.serveSetting(c, setting{
		page: file.EndOverlap, back: back, moot: overlapIfAny(file.OverlapEnd),
		save: func(_ url.Values, change account.Change) error {
			err := h.Directory.EndChannelOverlap(c.Request().Context(), change, file.Merchant, file.Channel.Name)
			return h.saved(c, err, back, "setting.overlap_ended")
		},
	})
}
