package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/store/storetest"
	"payonce/web/apptest"
	"payonce/web/sandbox"
)

func TestMain(m *testing.M) { storetest.Main(m) }

func TestAnAgentPaysOnceForOneReport(t *testing.T) {
	w, written := apptest.New(t, apptest.Options{}), 0
	wall := &paywall{payonceURL: w.URL, apiKey: w.APIKey, work: func() string { written++; return fmt.Sprint("report ", written) }}
	server := httptest.NewServer(wall)
	defer server.Close()
	ask := func(proof string, status int) apptest.Answer {
		t.Helper()
		got, err := apptest.Send(http.MethodGet, server.URL+resource, http.Header{"Payment-Proof": {proof}}, nil)
		require.NoError(t, err)
		require.Equal(t, status, got.Status, "%s", got.Body)
		assert.Equal(t, status == http.StatusPaymentRequired, got.Header.Get("Payment-Needed") != "")
		assert.Equal(t, status == http.StatusOK, got.Header.Get("Payment-Validation") != "")
		assert.Equal(t, status == http.StatusOK, strings.HasPrefix(string(got.Body), "report"))
		return got
	}
	pay := func(demand apptest.Answer) string {
		paid, err := apptest.Send(http.MethodPost, w.GatewayServer.URL+sandbox.AgentPayPath, http.Header{}, []byte(demand.Header.Get("Payment-Needed")))
		require.NoError(t, err)
		require.Equal(t, http.StatusOK, paid.Status, "%s", paid.Body)
		return string(paid.Body)
	}

	proof := pay(ask("", http.StatusPaymentRequired))
	mend := w.Alipay.Inject(sandbox.Rule{Operation: sandbox.Verify, Faults: []sandbox.Fault{sandbox.Status503Before}, Forever: true})
	ask(proof, http.StatusServiceUnavailable)
	mend()
	first, repeat := ask(proof, http.StatusOK), ask(proof, http.StatusOK)
	assert.Equal(t, first.Body, repeat.Body)
	assert.Equal(t, first.Header.Get("Payment-Validation"), repeat.Header.Get("Payment-Validation"))
	assert.Equal(t, 1, written)
	assert.Len(t, w.Alipay.Book(), 1)

	_, other := w.PaidChallenge("other")
	assert.Contains(t, string(ask(other.PaymentProof, http.StatusPaymentRequired).Body), "another resource")
	assert.Equal(t, "report 2\n", string(ask(pay(ask("made up", http.StatusPaymentRequired)), http.StatusOK).Body))
	w.Verify()

	wall.apiKey = "wrong"
	ask(proof, http.StatusServiceUnavailable)
	ask("", http.StatusServiceUnavailable)
}
