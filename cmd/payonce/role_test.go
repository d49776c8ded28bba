package main

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"payonce/models/gateway"
	"payonce/models/payment"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func TestAWorkerFinishesWhatAWebProcessBegan(t *testing.T) {
	s := newSite(t)
	s.installation = s.with("PAYONCE_DATABASE_POOLER=true", "PAYONCE_QUERY_SCHEDULE=1ms,1s", "PAYONCE_PUBLIC_URL=https://127.0.0.1")
	s.alipay.Inject(sandbox.Rule{Notice: sandbox.Lost})
	s.alipay.Inject(sandbox.Rule{Operation: sandbox.Charge, Faults: []sandbox.Fault{sandbox.ResetAfter}})
	front := "http://" + s.start("serve", "--role", "web").Listen
	merchant := apptest.NewMerchant(t, front, s.credentials)
	assert.Equal(t, payment.Unconfirmed, merchant.Create(apptest.Request("a", gateway.MethodAgreement)).Status)
	assert.Equal(t, "max-age=31536000", get(t, front+"/login").Header.Get("Strict-Transport-Security"))
	assert.Contains(t, s.refused("serve", "--role", "both"), "all")
	assert.Equal(t, 1, s.count("SELECT count(*) FROM attempts"), "the query is due, and is a worker's to make")

	worker := s.with("PAYONCE_ROLE=worker").start("serve")
	s.requirePaidOnce(merchant)
	assert.Empty(t, worker.SetupURL)
	for path, status := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusOK, "/login": http.StatusNotFound, "/v1/events": http.StatusNotFound} {
		assert.Equal(t, status, get(t, "http://"+worker.Listen+path).Status, path)
	}
}
