package sandbox

import (
	"net/http"

	"golang.org/x/text/language"
)

// cashierWords is the cashier's text in one language.
type cashierWords struct {
	Lang, OtherLang, OtherLangName            string
	Title, Warning                            string
	Pay, GiveUp, GoBack, Paste, OpenPasted    string
	Subject, OutTradeNo, TradeNo, PayBy, Code string
	States                                    map[cashierState]stateWords
	Agreement                                 agreementWords
}

type agreementWords struct {
	Sign, SignAndPay, Unsign, None               string
	Rule, NextDay, ExternalNo, No, State, Paused string
	// These are formats, which take the amount first.
	OnDemand, TopUp, Monthly, EveryMonths, EveryDays string
}

type stateWords struct{ Heading, Detail string }

var (
	languageMatcher = language.NewMatcher([]language.Tag{language.SimplifiedChinese, language.English})
	// translations are in the matcher's order.
	translations = []cashierWords{{
		Lang: "zh-CN", OtherLang: "en", OtherLangName: "English",
		Title: "沙箱收银台", Warning: "沙箱环境：仅为模拟，不涉及真实资金。",
		Pay: "确认付款", GiveUp: "放弃付款", GoBack: "继续付款", Paste: "已签名的订单字符串", OpenPasted: "打开订单",
		Subject: "商品", OutTradeNo: "商户订单号", TradeNo: "交易号", PayBy: "付款截止（北京时间）", Code: "错误码",
		States: map[cashierState]stateWords{
			stateWallet:  {"打开 App 支付订单", "此页面代替钱包 App，请粘贴商户生成的订单字符串，或签约二维码的内容。"},
			statePayable: {"等待付款", "无需账号或密码，点击按钮即可模拟付款。"},
			stateGaveUp:  {"你已放弃付款", "没有扣款。订单过期前仍可付款。"},
			statePaid:    {"支付成功", "可以关闭此页面，返回商户查看结果。"},
			stateExpired: {"订单已过期", "没有扣款。请返回商户重新下单。"},
			stateClosed:  {"交易已关闭", "此订单已关闭或已全额退款，无法再付款。"},
			stateRefused: {"无法支付此订单", "网关拒绝了商户的请求，没有扣款。"},
			stateUnknown: {"找不到此订单", "请检查链接是否完整，或返回商户重新获取。"},

			stateSignable:    {"开通自动扣款", "签约后，商户可按以下规则扣款，无需你再次确认。"},
			stateSigned:      {"签约成功", "可以关闭此页面，返回商户查看结果。"},
			stateUnsigned:    {"此协议已解约", "如需重新开通，请返回商户获取新的签约链接。"},
			stateSignRefused: {"无法签约", "网关拒绝了商户的请求，没有签约。"},
			stateAgreements:  {"自动扣款管理", "此页面代替钱包 App。解约后，商户不能再按该协议扣款。"},
		},
		Agreement: agreementWords{
			Sign: "同意并签约", SignAndPay: "签约并付款", Unsign: "解约", None: "暂无生效中的协议。",
			Rule: "扣款规则", NextDay: "下次扣款日", ExternalNo: "商户签约号", No: "协议号", State: "状态", Paused: "已暂停",
			OnDemand: "商户按需扣款，金额以订单为准", TopUp: "余额低于 %[2]s %[3]s 时扣款 %[1]s",
			Monthly: "每月扣款一次，最多 %s", EveryMonths: "每 %[2]d 个月扣款一次，最多 %[1]s", EveryDays: "每 %[2]d 天扣款一次，最多 %[1]s",
		},
	}, {
		Lang: "en", OtherLang: "zh-CN", OtherLangName: "中文",
		Title: "Sandbox cashier", Warning: "Sandbox: a simulation. No real money moves.",
		Pay: "Pay", GiveUp: "Give up", GoBack: "Back to payment", Paste: "Signed order string", OpenPasted: "Open order",
		Subject: "Item", OutTradeNo: "Merchant's number", TradeNo: "Trade number", PayBy: "Pay by (Beijing time)", Code: "Error code",
		States: map[cashierState]stateWords{
			stateWallet:  {"Open an app payment", "This page stands in for the wallet app. Paste the merchant's order string, or the text of a signing code."},
			statePayable: {"Waiting for payment", "No account or password is needed. The button simulates paying."},
			stateGaveUp:  {"You left without paying", "Nothing was taken. The order can be paid until it expires."},
			statePaid:    {"Paid", "You can close this page and return to the merchant."},
			stateExpired: {"This order has expired", "Nothing was taken. Return to the merchant to order again."},
			stateClosed:  {"This trade is closed", "It was closed or fully refunded, and can no longer be paid."},
			stateRefused: {"This order cannot be paid", "The gateway refused the merchant's request. Nothing was taken."},
			stateUnknown: {"No such order", "Check that the link is complete, or ask the merchant for a new one."},

			stateSignable:    {"Allow automatic payments", "Once you sign, the merchant can deduct by this rule without asking again."},
			stateSigned:      {"Signed", "You can close this page and return to the merchant."},
			stateUnsigned:    {"This agreement has ended", "To sign again, ask the merchant for a new link."},
			stateSignRefused: {"This agreement cannot be signed", "The gateway refused the merchant's request. Nothing was signed."},
			stateAgreements:  {"Your automatic payments", "This page stands in for the wallet app. Once you end an agreement, the merchant cannot deduct under it."},
		},
		Agreement: agreementWords{
			Sign: "Agree and sign", SignAndPay: "Sign and pay", Unsign: "End this agreement", None: "No agreement is in force.",
			Rule: "Rule", NextDay: "Next deduction", ExternalNo: "Merchant's agreement number", No: "Agreement number", State: "State", Paused: "Paused",
			OnDemand: "Any amount, when the merchant asks", TopUp: "%s whenever the balance is under %s %s",
			Monthly: "Up to %s every month", EveryMonths: "Up to %s every %d months", EveryDays: "Up to %s every %d days",
		},
	}}
)

func wordsFor(r *http.Request) cashierWords {
	_, index := language.MatchStrings(languageMatcher, r.URL.Query().Get("lang"), r.Header.Get("Accept-Language"))
	return translations[index]
}
