package main

import (
	"net"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/store/storetest"
	"payonce/web/apptest"
)

func TestMetricsAreServedOnlyOnTheirOwnListener(t *testing.T) {
	t.Parallel()
	spare, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	private := spare.Addr().String()
	require.NoError(t, spare.Close())
	installed := external(t, storetest.URL(t), "PAYONCE_METRICS_LISTEN="+private)
	server := installed.start("serve")
	get := func(address, path string) apptest.Answer {
		answer, err := apptest.Send(http.MethodGet, "http://"+address+path, http.Header{}, nil)
		require.NoError(t, err)
		return answer
	}

	assert.Equal(t, http.StatusNotFound, get(server.Listen, "/metrics").Status)
	assert.Equal(t, http.StatusNotFound, get(private, "/login").Status)
	text := string(get(private, "/metrics").Body)
	assert.Contains(t, text, "\npayonce_database_up 1\n")
}
