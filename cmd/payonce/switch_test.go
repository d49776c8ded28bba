package main

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"payonce/models/gateway"
	"payonce/models/store/storetest"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func TestASwitchStoppedByCommandHoldsInAServerThatStartsLater(t *testing.T) {
	t.Parallel()
	i := external(t, storetest.URL(t))
	_, alipay := apptest.StartAlipay(t, sandbox.Options{})
	credentials := i.addMerchant(alipay)
	assert.Contains(t, i.run("switch", "stop", "charges", "--reason", "wrong prices"), "wrong prices")
	merchant, request := apptest.NewMerchant(t, i.start("serve").URL, credentials), apptest.Request("order", gateway.MethodQR)
	merchant.Refused(request, http.StatusServiceUnavailable)
	assert.NotContains(t, i.run("switch", "start", "charges", "--reason", "mended"), "STOPPED")
	merchant.Create(request)
}
