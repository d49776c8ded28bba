package alipay

import (
	"regexp"
	"slices"

	"payonce/models/gateway"
)

// code is a reply's general result; subCode is the reason for it.
type (
	code    string
	subCode string
)

const (
	codeSuccess       code = "10000"
	codePaymentQueued code = "10003"
	codeBusinessError code = "40004"

	subCodeNoSuchTrade     subCode = "ACQ.TRADE_NOT_EXIST"
	subCodeNoMerchantFunds subCode = "ACQ.SELLER_BALANCE_NOT_ENOUGH"
	subCodeWrongDate       subCode = "ACQ.CYCLE_PAY_DATE_NOT_MATCH"
	subCodeNoAgreement     subCode = "AGREEMENT_NOT_EXIST"
	subCodeNoUserAgreement subCode = "USER_AGREEMENT_NOT_EXIST"
	subCodeUnsigned        subCode = "AGREEMENT_HAS_UNSIGNED"

	// agreementCall stands for every gateway.AgreementOperation in subCodeRules.
	agreementCall gateway.Operation = "agreement"
)

var (
	tradeOperations  = []gateway.Operation{gateway.Charge, gateway.Query, gateway.Close}
	refundOperations = []gateway.Operation{gateway.Refund, gateway.RefundQuery}
	anyOperation     = slices.Concat(gateway.Operations, []gateway.Operation{agreementCall})

	// Alipay's guides write these with and without "ACQ.".
	agreementSubCodes = []subCode{
		"ACQ.AGREEMENT_NOT_EXIST", "ACQ.AGREEMENT_INVALID", "ACQ.AGREEMENT_STATUS_NOT_NORMAL",
		subCodeNoAgreement, subCodeNoUserAgreement, subCodeUnsigned, "USER_AGREEMENT_STATUS_NOT_NORMAL",
	}
	capSubCodes = []subCode{"ACQ.CYCLE_PAY_SINGLE_FEE_EXCEED", "ACQ.CYCLE_PAY_TOTAL_FEE_EXCEED", "ACQ.CYCLE_PAY_TOTAL_TIMES_EXCEED"}
)

// errorCodes classes an error whose sub-code is not in subCodeRules.
var errorCodes = map[code]gateway.Outcome{
	"20001":           gateway.Misconfigured, // token
	"40001":           gateway.Misconfigured, // missing parameter
	"40002":           gateway.Misconfigured, // invalid signature, app id, timestamp or parameter
	"40003":           gateway.Misconfigured, // no key set up
	"40006":           gateway.Misconfigured, // no permission
	"40005":           gateway.Throttled,
	codeBusinessError: gateway.Unknown,
}

var subCodeRules = []struct {
	outcome    gateway.Outcome
	operations []gateway.Operation
	subCodes   []subCode
}{
	{gateway.OK, []gateway.Operation{gateway.Query, gateway.Close}, []subCode{subCodeNoSuchTrade}},
	{gateway.Unknown, anyOperation, []subCode{
		"ACQ.SYSTEM_ERROR", "AQC.SYSTEM_ERROR", "SYSTEM_ERROR", "UNKNOWN_ERROR", "isp.unknow-error", "aop.unknow-error",
	}},
	{gateway.Throttled, anyOperation, []subCode{"isv.app-call-limited", "isv.method-call-limited"}},
	{gateway.Misconfigured, anyOperation, []subCode{
		"ACQ.ACCESS_FORBIDDEN", "ACQ.PARTNER_ERROR",
		"PRODUCT_CODE_NOT_SUPPORTED_ERROR", "MERCHANT_AGREEMENT_IS_NOT_EXIST", "AUTHOREE_IS_NOT_MATCH", "NOT_SUPPORT_MERCHANT",
	}},
	{gateway.NumberInUse, tradeOperations, []subCode{
		"ACQ.TRADE_HAS_SUCCESS", "ACQ.TRADE_HAS_CLOSE", "ACQ.CONTEXT_INCONSISTENT",
		"ACQ.TRADE_BUYER_NOT_MATCH", "ACQ.APPLY_PC_MERCHANT_CODE_ERROR",
	}},
	{gateway.NumberInUse, []gateway.Operation{gateway.Close}, []subCode{
		"ACQ.TRADE_STATUS_ERROR", "ACQ.REASON_TRADE_STATUS_INVALID", "ACQ.REASON_ILLEGAL_STATUS",
	}},
	{gateway.Refused, anyOperation, []subCode{
		"ACQ.INVALID_PARAMETER", "ACQ.TOTAL_FEE_EXCEED", "ACQ.EXIST_FORBIDDEN_WORD", "ACQ.NOW_TIME_AFTER_EXPIRE_TIME_ERROR",
	}},
	{gateway.Refused, []gateway.Operation{gateway.Charge}, []subCode{
		"ACQ.BUYER_BALANCE_NOT_ENOUGH", "ACQ.NO_PAYMENT_INSTRUMENTS_AVAILABLE", "ACQ.PAYMENT_FAIL", "ACQ.PAYMENT_REQUEST_HAS_RISK",
		subCodeWrongDate,
	}},
	{gateway.Refused, []gateway.Operation{gateway.Charge}, capSubCodes},
	{gateway.Refused, []gateway.Operation{gateway.Charge, gateway.Permit, agreementCall}, agreementSubCodes},
	{gateway.Refused, []gateway.Operation{gateway.Permit, gateway.Fulfil, agreementCall}, []subCode{
		"INVALID_PARAMETER", "ILLEGAL_PARAMS", "USER_NOT_EXIST_ERROR",
	}},
	{gateway.Refused, []gateway.Operation{gateway.Fulfil}, []subCode{subCodeNoSuchTrade, "TRADE_NOT_EXIST"}},
	{gateway.NumberInUse, []gateway.Operation{gateway.Refund}, []subCode{"ACQ.DISCORDANT_REPEAT_REQUEST"}},
	{gateway.Refused, refundOperations, []subCode{subCodeNoSuchTrade, "TRADE_NOT_EXIST", "ACQ.TRADE_HAS_CLOSE"}},
	{gateway.Refused, []gateway.Operation{gateway.Refund}, []subCode{
		subCodeNoMerchantFunds, "ACQ.TRADE_HAS_FINISHED", "ACQ.TRADE_NOT_ALLOW_REFUND", "ACQ.TRADE_STATUS_ERROR",
		"ACQ.REASON_TRADE_REFUND_FEE_ERR", "ACQ.REFUND_AMT_NOT_EQUAL_TOTAL", "ACQ.NOT_ALLOW_PARTIAL_REFUND",
	}},
}

// classifyError classes a reply that is not a success. OK means "no such trade".
func classifyError(operation gateway.Operation, general code, specific subCode) gateway.Outcome {
	outcome, listed := errorCodes[general]
	if !listed {
		return gateway.Unknown
	}
	for _, rule := range subCodeRules {
		if slices.Contains(rule.operations, operation) && slices.Contains(rule.subCodes, specific) {
			return rule.outcome
		}
	}
	return outcome
}

// systemTrouble matches the sub-codes that blame Alipay's own systems.
var systemTrouble = regexp.MustCompile(`(?i)^$|^(isp|aop)\.|SYS|UNKNOW|INTERNAL|TIME_?OUT|BUSY|EXCEPTION|UNAVAILABLE|RETRY`)

// classifyProofError takes any business error that is not Alipay's own trouble for a refusal,
// since Alipay lists no codes for proofs, and a check moves no money.
func classifyProofError(general code, specific subCode) gateway.Outcome {
	outcome := classifyError(gateway.Verify, general, specific)
	if general == codeBusinessError && outcome == gateway.Unknown && !systemTrouble.MatchString(string(specific)) {
		return gateway.Refused
	}
	return outcome
}

// Refusal implements gateway.Signer.
func (*Client) Refusal(code string) gateway.Refusal {
	switch specific := subCode(code); {
	case slices.Contains(agreementSubCodes, specific):
		return gateway.RefusedAgreement
	case specific == subCodeWrongDate:
		return gateway.RefusedDate
	case slices.Contains(capSubCodes, specific):
		return gateway.RefusedCap
	}
	return gateway.RefusedOtherwise
}
