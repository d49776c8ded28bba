package alipay

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"payonce/models/gateway"
	"payonce/models/money"
)

// samplesDir holds messages signed by Alipay itself. They are third-party files, kept beside the project.
const samplesDir = "../../../../shared/samples/alipay"

func sample(t *testing.T, name string) string {
	if _, err := os.Stat(samplesDir); errors.Is(err, fs.ErrNotExist) {
		t.Skipf("SKIPPED: no Alipay samples in %s", samplesDir)
	}
	return string(must(os.ReadFile(filepath.Join(samplesDir, name))))
}

func sandboxSettings(t *testing.T) Settings {
	settings := certMode()
	settings.AppID, settings.SellerID = "9021000122682882", "2088721003899159"
	settings.AlipayCert, settings.RootCert = sample(t, "sandbox-alipayPublicCert.crt"), sample(t, "alipayRootCert.crt")
	return settings
}

func callSandbox(t *testing.T, request gateway.Request, number gateway.OutTradeNo, body string) gateway.Result {
	request.OutTradeNo = number
	return call(t, served(t, sandboxSettings(t), answering("text/html", body)), request)
}

func TestSampleCertificateNumbers(t *testing.T) {
	keys := offline(t, sandboxSettings(t)).keys
	assert.EqualValues(t, "6f1e366a31d9575cd546914add04f4af", keys.alipayCertSN)
	assert.EqualValues(t, "687b59193f3f462dd5336e5abf83c5d8_02941eef3187dddf3d3b83462e1dfcf6", keys.rootCertSN)

	_, sn, err := loadCertificate(sample(t, "alipayCertPublicKey_RSA2.crt"))
	require.NoError(t, err)
	assert.EqualValues(t, "7513daaaa48aa3ba2e4018d84402479c", sn)
}

func TestSampleTradeReplies(t *testing.T) {
	offer := sample(t, "reply-trade-precreate.json")
	assert.Equal(t, "https://qr.alipay.com/bax07651xvtprxfkmxyf00a9", callSandbox(t, qrRequest, "1704093802", offer).Trade.PayURL)
	assertUnknown(t, callSandbox(t, qrRequest, "1704093802", strings.ReplaceAll(offer, `\/`, "/")), "signature")

	assert.Equal(t, gateway.Trade{
		State: gateway.TradePaid, OutTradeNo: "1703141270", TradeNo: "2023122122001499160501586202", Amount: 1, Currency: money.CNY,
		PaidAt: time.Date(2023, 12, 21, 6, 48, 36, 0, time.UTC), Payer: "ifv***@sandbox.com",
	}, callSandbox(t, queryRequest, "1703141270", sample(t, "reply-trade-query.json")).Trade)
}

func TestSampleRefundReply(t *testing.T) {
	request := refundRequest
	request.Refund.TradeNo, request.Refund.Amount = "2023122122001499160501586202", 1
	result := callSandbox(t, request, "1703141270", sample(t, "reply-trade-refund.json"))
	assert.Equal(t, gateway.OK, result.Outcome)
	assert.Equal(t, gateway.RefundReport{Done: true, Total: 1, At: time.Date(2023, 12, 22, 6, 19, 12, 0, time.UTC)}, result.Refund)
}

func TestSampleSignedErrorVerifies(t *testing.T) {
	const otherMethod api = "alipay.security.risk.content.analyze"
	keys := keyring{alipay: must(loadPublicKey(sample(t, "alipay_stable_rsa2_public_key.pem")))}
	node, err := keys.verifiedNode(must(openEnvelope([]byte(sample(t, "reply-error-signed.json")), otherMethod.nodeName())))
	require.NoError(t, err)
	assert.Contains(t, string(node), "解密出错")
}

func TestSampleUnsignedErrors(t *testing.T) {
	result := callSandbox(t, queryRequest, ourNumber, sample(t, "reply-error-response.json"))
	assert.Equal(t, gateway.Misconfigured, result.Outcome)
	assert.Equal(t, "isv.code-invalid", result.Code)

	for file, api := range map[string]api{
		"AopF2F_Purchase_Failure.txt":             precreate,
		"AopF2F_Query_Failure.txt":                queryTrade,
		"AopF2F_QueryBillDownloadUrl_Failure.txt": "alipay.data.dataservice.bill.downloadurl.query",
	} {
		_, body, _ := strings.Cut(sample(t, file), "application/json")
		var result gateway.Result
		offline(t, keyMode()).readReply(api, []byte(body), "", interpreter(api, queryRequest)).fill(&result)
		assert.Equal(t, gateway.Result{Outcome: gateway.Misconfigured, Code: "isv.invalid-app-id", Message: "无效的AppID参数"}, result)
	}
}

func TestSampleNotice(t *testing.T) {
	notice, err := offline(t, sandboxSettings(t)).ReadNotice(nil, []byte(sample(t, "notify-trade-success.form")))
	require.NoError(t, err)
	assert.Equal(t, "2023122101222162644199160501632046", notice.ID)
	assert.Equal(t, gateway.Trade{
		State: gateway.TradePaid, OutTradeNo: "1703147160", TradeNo: "2023122122001499160501589436", Amount: 1, Currency: money.CNY,
		PaidAt: time.Date(2023, 12, 21, 8, 26, 43, 0, time.UTC), Payer: buyerID,
	}, notice.Trade)
	assert.Contains(t, notice.Payload, "subject=yansongda+测试 - 1")
}
