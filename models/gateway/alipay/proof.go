package alipay

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"payonce/models/gateway"
	"payonce/models/input"
	"payonce/models/money"
)

var (
	errInactiveProof = errors.New("the proof is not active: it is false, used or expired")
	errUnclearProof  = errors.New("the reply lacks a usable active, amount, out_trade_no or resource_id")

	tradeNoForm   = regexp.MustCompile(`^[\w-]{1,64}$`)
	toURLAlphabet = strings.NewReplacer("+", "-", "/", "_")
)

// proofContent is the request that verifies a proof.
type proofContent struct {
	TradeNo gateway.TradeNo `json:"trade_no"`
	Proof   string          `json:"payment_proof"`
	Session string          `json:"client_session,omitempty"`
}

// ReadProof implements gateway.ProofTaker. Its errors quote nothing of the header.
func (*Client) ReadProof(header string) (gateway.Proof, error) {
	if len(header) > gateway.MaxProofBytes {
		return gateway.Proof{}, reject(gateway.Malformed, fmt.Sprintf("the proof is larger than %d bytes", gateway.MaxProofBytes))
	}
	text, err := base64.RawURLEncoding.DecodeString(toURLAlphabet.Replace(strings.TrimRight(strings.TrimSpace(header), "=")))
	if err != nil {
		return gateway.Proof{}, reject(gateway.Malformed, "the proof is not Base64")
	}
	var claim struct{ Protocol, Method proofContent }
	if json.Unmarshal(text, &claim) != nil {
		return gateway.Proof{}, reject(gateway.Malformed, "the proof is not the JSON of a Payment-Proof header")
	}
	content := proofContent{TradeNo: claim.Protocol.TradeNo, Proof: claim.Protocol.Proof, Session: claim.Method.Session}
	switch {
	case strings.TrimSpace(content.Proof) == "":
		return gateway.Proof{}, reject(gateway.Malformed, "protocol.payment_proof is missing")
	case !tradeNoForm.MatchString(string(content.TradeNo)):
		return gateway.Proof{}, reject(gateway.Malformed, "protocol.trade_no is missing, or is not a trade number")
	}
	return gateway.Proof{TradeNo: content.TradeNo, Content: contentOf(content)}, nil
}

// VerifyProof implements gateway.ProofTaker.
func (c *Client) VerifyProof(ctx context.Context, proof gateway.Proof) gateway.Result {
	var sent proofContent
	if json.Unmarshal([]byte(proof.Content), &sent) != nil {
		return localResult(gateway.Refused, "the proof did not come from ReadProof")
	}
	result := c.post(ctx, verifyProof, c.commonParameters(verifyProof, proof.Content), func(node fields) reading {
		return interpretProof(proof.TradeNo, node)
	})
	result.Reply = withoutEchoes(result.Reply, gateway.MaxPayloadBytes, sent.Proof, sent.Session)
	result.Message = withoutEchoes(result.Message, gateway.MaxMessageBytes, sent.Proof, sent.Session)
	return result
}

func interpretProof(tradeNo gateway.TradeNo, node fields) reading {
	named, contradicted := node.compare(fields{"trade_no": string(tradeNo)})
	general := code(node["code"])
	switch {
	case contradicted:
		return doubted(node, errOtherTrade)
	case general != codeSuccess:
		return reading{outcome: classifyProofError(general, subCode(node["sub_code"])), node: node}
	case node["active"] == "false":
		return reading{outcome: gateway.Refused, node: node, doubt: errInactiveProof}
	case !named:
		return doubted(node, errOtherTrade)
	}
	trade, resource := node.trade(gateway.TradePaid), node["resource_id"]
	amount, err := money.Parse(node["amount"])
	if node["active"] != "true" || err != nil || amount <= 0 ||
		trade.OutTradeNo == "" || string(trade.OutTradeNo) != node["out_trade_no"] ||
		resource == "" || resource != input.Storable(resource, gateway.MaxProofBytes) {
		return doubted(node, errUnclearProof)
	}
	trade.Amount = amount
	return reading{outcome: gateway.OK, trade: trade, resource: gateway.ResourceID(resource), node: node}
}
