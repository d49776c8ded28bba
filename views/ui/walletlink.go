package ui

import (
	"net/url"
	"slices"

	"github.com/a-h/templ"
)

// walletSchemes are those that a link to pay or sign may have: the web's, and the wallets' own.
var walletSchemes = []string{"https", "http", "alipays", "alipay", "weixin"}

// WalletLink is empty unless a gateway's text is a link that is safe to follow.
func WalletLink(text string) templ.SafeURL {
	link, err := url.Parse(text)
	if err != nil || !slices.Contains(walletSchemes, link.Scheme) {
		return ""
	}
	return templ.SafeURL(text)
}
