package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"payonce/models/store/storetest"
)

func TestAnAlertDestinationIsAddedTestedAndRemovedWithoutShowingItsURL(t *testing.T) {
	t.Parallel()
	robot := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("access_token") == "token-of-the-robot" && r.URL.Query().Has("sign") {
			_, _ = io.WriteString(w, `{"errcode":0}`)
		}
	}))
	defer robot.Close()
	i := external(t, storetest.URL(t))
	i.run("alert", "add", "ops", "--kind", "dingtalk", "--url-file", i.file("\uFEFF"+robot.URL+"?access_token=token-of-the-robot\r\n"), "--secret-file", i.file("SEC1\n"))
	assert.Regexp(t, `^\{"destinations":\[\{"name":"ops","kind":"dingtalk","language":"zh-CN","signed":true,"created_at":"[^"]+"\}\]\}`, i.run("alert", "list", "--json"))
	assert.Equal(t, "Accepted.\n", i.run("alert", "test", "ops"))
	robot.Close()
	assert.NotContains(t, i.refused("alert", "test", "ops"), "token-of")
	assert.Equal(t, "Removed.\n", i.run("alert", "remove", "ops"))
}
