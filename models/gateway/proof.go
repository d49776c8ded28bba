package gateway

import "context"

// MaxProofBytes bounds a Payment-Proof header.
const MaxProofBytes = 8 << 10

// ProofTaker is a Gateway that takes MethodChallenge: an agent pays for a resource that answered HTTP 402.
// The charge makes no call; its PayURL is the value of the Payment-Needed header.
type ProofTaker interface {
	// ReadProof decodes a Payment-Proof header, and believes none of it. Its error is a *Rejection.
	ReadProof(header string) (Proof, error)
	// VerifyProof makes one network request, which is safe to repeat. An OK result has a paid Trade,
	// with the proof's TradeNo, and its Resource. Refused means that the proof is not, or no longer, good.
	VerifyProof(context.Context, Proof) Result
	// Validation is the value of the Payment-Validation header for a verified trade.
	Validation(Trade, ResourceID) string
}

// ResourceID is the merchant's name for what an agent pays to reach.
type ResourceID string

// Resource is what a challenge sells.
type Resource struct {
	ID ResourceID `json:"id"`
	// Service is the gateway's number for the merchant's listed service.
	Service string `json:"service"`
	// Seller is the name that the agent shows its user.
	Seller string `json:"seller"`
}

// Proof is an agent's claim to have paid.
type Proof struct {
	TradeNo TradeNo
	// Content is the request that verifies it. Whoever holds it can claim the resource, so only its digest is stored.
	Content Content
}
