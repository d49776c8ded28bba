package alipay

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"payonce/models/clock"
	"payonce/models/gateway"
	"payonce/models/input"
)

const (
	maxPermissionBytes = 1 << 10
	// rescheduleMemo is shown to the buyer, and Alipay requires one.
	rescheduleMemo = "调整下次扣款日期"
)

var (
	errOtherAgreement  = errors.New("the reply is not about this agreement")
	errAgreementStatus = errors.New("the agreement's status is missing, unknown or at odds with the message")
	errNoAgreementNo   = errors.New("the agreement has no usable agreement_no")
	errOtherDay        = errors.New("the reply names another deduct_time")
	errNoPermission    = errors.New("the reply has no usable deduct_permission")
)

var agreementAPIs = map[gateway.AgreementOperation]api{
	gateway.QueryAgreement: queryAgreement,
	gateway.Unsign:         unsignAgreement,
	gateway.Reschedule:     rescheduleAgreement,
}

var agreementStates = map[string]gateway.AgreementState{
	"TEMP":   gateway.AgreementAbsent,
	"NORMAL": gateway.AgreementActive,
	"STOP":   gateway.AgreementPaused,
	"UNSIGN": gateway.AgreementEnded,
}

// statesInErrors are the errors that answer the question.
var statesInErrors = map[gateway.AgreementOperation]map[subCode]gateway.AgreementState{
	gateway.QueryAgreement: {
		subCodeNoUserAgreement: gateway.AgreementAbsent, subCodeNoAgreement: gateway.AgreementAbsent, subCodeUnsigned: gateway.AgreementEnded,
	},
	gateway.Unsign: {
		subCodeNoUserAgreement: gateway.AgreementEnded, subCodeNoAgreement: gateway.AgreementEnded, subCodeUnsigned: gateway.AgreementEnded,
	},
}

type agreementContent struct {
	No gateway.AgreementNo `json:"agreement_no,omitempty"`
	purpose
	OutNo gateway.OutAgreementNo `json:"external_agreement_no,omitempty"`
	Day   clock.Day              `json:"deduct_time,omitempty"`
	Memo  string                 `json:"memo,omitempty"`
}

// CallAgreement implements gateway.Signer.
func (c *Client) CallAgreement(ctx context.Context, request gateway.AgreementRequest) gateway.Result {
	api, known := agreementAPIs[request.Operation]
	content := agreementContent{No: request.No}
	switch {
	case !known:
		return localResult(gateway.Refused, "Alipay has no such operation on an agreement")
	case request.No == "" && (api != queryAgreement || request.OutNo == ""):
		return localResult(gateway.Refused, "the request names no agreement")
	case request.No == "":
		content.purpose, content.OutNo = c.purposeOf(request.Kind), request.OutNo
	case api == rescheduleAgreement:
		content.Day, content.Memo = request.Day, rescheduleMemo
	}
	return c.post(ctx, api, c.commonParameters(api, contentOf(content)), func(node fields) reading {
		return c.interpretAgreement(request, node)
	})
}

func (c *Client) interpretAgreement(request gateway.AgreementRequest, node fields) reading {
	named, contradicted := node.compare(fields{"agreement_no": string(request.No), "external_agreement_no": string(request.OutNo)})
	general, specific := code(node["code"]), subCode(node["sub_code"])
	said, err := c.agreementIn(node)
	switch {
	case contradicted:
		err = errOtherAgreement
	case general != codeSuccess:
		state, answers := statesInErrors[request.Operation][specific]
		if !answers || general != codeBusinessError {
			return reading{outcome: classifyError(agreementCall, general, specific), node: node}
		}
		said, err = gateway.Agreement{State: state}, nil
	case request.Operation == gateway.Unsign:
		// Success is only a code. The node's name is not signed, so a status that it states still prevails.
		if node["status"] == "" || said.State == gateway.AgreementEnded {
			said, err = gateway.Agreement{State: gateway.AgreementEnded}, nil
		} else {
			err = errAgreementStatus
		}
	case !named:
		err = errOtherAgreement
	case request.Operation == gateway.Reschedule:
		said, err = gateway.Agreement{State: gateway.AgreementActive, NextDay: request.Day}, nil
		if parseDay(node["deduct_time"]) != request.Day {
			err = errOtherDay
		}
	}
	if err != nil {
		return doubted(node, err)
	}
	said.No, said.OutNo = cmp.Or(said.No, request.No), cmp.Or(said.OutNo, request.OutNo)
	return reading{outcome: gateway.OK, agreement: said, node: node}
}

// agreementIn reads a query's reply or a notification.
func (c *Client) agreementIn(f fields) (gateway.Agreement, error) {
	agreement := gateway.Agreement{
		State:      agreementStates[f["status"]],
		No:         gateway.AgreementNo(f.id("agreement_no")),
		OutNo:      gateway.OutAgreementNo(f.id("external_agreement_no")),
		Kind:       c.kindIn(f),
		Payer:      cmp.Or(f.id("alipay_logon_id"), f.id("alipay_user_id"), f.id("principal_id"), f.id("alipay_open_id"), f.id("principal_open_id")),
		NextDay:    parseDay(f["next_deduct_time"]),
		ValidUntil: parseTime(f["invalid_time"]),
	}
	switch {
	case agreement.State == "":
		return gateway.Agreement{}, errAgreementStatus
	case string(agreement.No) != f["agreement_no"], agreement.No == "" && agreement.State != gateway.AgreementAbsent:
		return gateway.Agreement{}, errNoAgreementNo
	}
	return agreement, nil
}

// notifiedAgreement reads a notification of signing or unsigning.
func (c *Client) notifiedAgreement(form fields) (gateway.Agreement, error) {
	agreement, err := c.agreementIn(form)
	if err == nil && (form["notify_type"] == unsignNotifyType) != (agreement.State == gateway.AgreementEnded) {
		return gateway.Agreement{}, errAgreementStatus
	}
	return agreement, err
}

// parseDay reads a date, with or without a time. It is empty for one that is missing or unreadable.
func parseDay(text string) clock.Day {
	date, _, _ := strings.Cut(text, " ")
	if day := clock.Day(date); day.Valid() {
		return day
	}
	return ""
}

// interpretPermit reads the reply to a request for a top-up's permission.
func interpretPermit(request gateway.Request, node fields) reading {
	if _, contradicted := node.compare(fields{"agreement_no": string(request.AgreementNo), "out_request_no": string(request.OutTradeNo)}); contradicted {
		return doubted(node, errOtherAgreement)
	}
	if general := code(node["code"]); general != codeSuccess {
		return reading{outcome: classifyError(gateway.Permit, general, subCode(node["sub_code"])), node: node}
	}
	permission := node["deduct_permission"]
	if permission == "" || permission != input.Storable(permission, maxPermissionBytes) {
		return doubted(node, errNoPermission)
	}
	return reading{outcome: gateway.OK, permission: gateway.Permission(permission), node: node}
}
