package sandbox

// refusal is an error in Alipay's own terms.
type refusal struct {
	code, subCode, subMsg string
	// unsigned errors come from in front of the part of the gateway that signs.
	unsigned bool
}

func (r refusal) Error() string { return r.subCode + ": " + r.subMsg }

const (
	codeSuccess     = "10000"
	codeInProgress  = "10003"
	codeUnavailable = "20000"
	codeMissing     = "40001"
	codeInvalid     = "40002"
	codeBusiness    = "40004"
	codeLimited     = "40005"
)

var codeMessages = map[string]string{
	codeSuccess:     "Success",
	codeInProgress:  "order success pay inprocess",
	codeUnavailable: "Service Currently Unavailable",
	codeMissing:     "Missing Required Arguments",
	codeInvalid:     "Invalid Arguments",
	codeBusiness:    "Business Failed",
	codeLimited:     "Call Limited",
}

// Reasons that a buyer, or a merchant in the portal, is turned away.
var (
	ErrExpired        error = business("ACQ.NOW_TIME_AFTER_EXPIRE_TIME_ERROR", "订单已过期")
	ErrClosed         error = business("ACQ.TRADE_HAS_CLOSE", "交易已经关闭")
	ErrAlreadyPaid    error = business("ACQ.TRADE_HAS_SUCCESS", "交易已被支付")
	ErrChangedContent error = business("ACQ.CONTEXT_INCONSISTENT", "交易信息被篡改")
	ErrNoTrade        error = business("ACQ.TRADE_NOT_EXIST", "交易不存在")
	ErrTradeStatus    error = business("ACQ.TRADE_STATUS_ERROR", "交易状态不合法")
	ErrFinished       error = business("ACQ.TRADE_HAS_FINISHED", "交易已完结")
	ErrRefundAmount   error = business("ACQ.REASON_TRADE_REFUND_FEE_ERR", "退款金额无效")
	ErrNotSigned      error = business("USER_AGREEMENT_NOT_EXIST", "用户协议不存在")
	ErrUnsigned       error = business("AGREEMENT_HAS_UNSIGNED", "协议已解约")
)

var (
	errNothingToUnsign    = business("AGREEMENT_NOT_EXIST", "协议不存在")
	errAgreementStopped   = business("USER_AGREEMENT_STATUS_NOT_NORMAL", "用户协议状态不正常")
	errAgreementParameter = business("INVALID_PARAMETER", "参数有误")
	errPermitParameter    = business("ILLEGAL_PARAMS", "参数不合法")
	errDeductionStopped   = business("ACQ.AGREEMENT_STATUS_NOT_NORMAL", "用户协议状态非NORMAL")
	errWrongDate          = business("ACQ.CYCLE_PAY_DATE_NOT_MATCH", "扣款日期不在签约时的允许范围之内")
	errOverSingleAmount   = business("ACQ.CYCLE_PAY_SINGLE_FEE_EXCEED", "周期扣款的单笔金额超过签约时限制")
	// Alipay's guides list no codes for the check of a proof.
	errFalseProof = business("INVALID_PAYMENT_PROOF", "支付凭证无效")
)

var (
	errOtherBuyer    = business("ACQ.TRADE_BUYER_NOT_MATCH", "交易买家不匹配")
	errTooMuch       = business("ACQ.TOTAL_FEE_EXCEED", "订单金额超过限额")
	errNoFunds       = business("ACQ.BUYER_BALANCE_NOT_ENOUGH", "买家余额不足")
	errNoAgreement   = business("ACQ.AGREEMENT_NOT_EXIST", "用户协议不存在或已解约")
	errSellerFunds   = business("ACQ.SELLER_BALANCE_NOT_ENOUGH", "卖家余额不足")
	errOtherAmount   = business("ACQ.DISCORDANT_REPEAT_REQUEST", "请求信息不一致")
	errTooSoon       = business("ACQ.SYSTEM_ERROR", "系统错误")
	errNoBill        = business("BILL_NOT_EXIST", "账单不存在")
	errBillArguments = business("INVAILID_ARGUMENTS", "入参不合法") // Alipay's spelling
	errBillType      = business("TYPE_NOT_SUPPORTED", "此账单类型不支持下载")
	errBillTooEarly  = business("BILL_DATE_BEFORE_REGISTRATION", "请求的账单时间在注册时间之前")
	errSystem        = refusal{code: codeUnavailable, subCode: "isp.unknow-error", subMsg: "系统繁忙"}
	errRateLimited   = refusal{code: codeLimited, subCode: "isv.app-call-limited", subMsg: "应用调用次数超限"}
	errSignature     = invalid("signature")
	errUnknownApp    = invalid("app-id").withoutSignature()
	errUnknownCall   = invalid("method").withoutSignature()
	errUnreadable    = invalid("parameter").withoutSignature()
	faultedRefusals  = map[faultAnswer]refusal{
		answerSystemError:      errSystem,
		answerRateLimited:      errRateLimited,
		answerParameterError:   badParameter("biz_content"),
		answerInvalidSignature: errSignature.withoutSignature(),
	}
)

func business(subCode, subMsg string) refusal {
	return refusal{code: codeBusiness, subCode: subCode, subMsg: subMsg}
}

func badParameter(name string) refusal {
	return business("ACQ.INVALID_PARAMETER", "参数无效："+name)
}

func missing(what string) refusal {
	return refusal{code: codeMissing, subCode: "isv.missing-" + what, subMsg: "缺少参数：" + what}
}

func invalid(what string) refusal {
	return refusal{code: codeInvalid, subCode: "isv.invalid-" + what, subMsg: "无效的参数：" + what}
}

func (r refusal) withoutSignature() refusal {
	r.unsigned = true
	return r
}
