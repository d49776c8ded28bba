package desk

import (
	"payonce/models/agreement"
	"payonce/models/mandate"
	"payonce/models/subscription"
	"payonce/models/topup"
)

// Situation is where an Arrangement stands, and what happens next.
type Situation string

// The situations of a subscription, then of an auto top-up, a mandate, an agreement and a challenge.
const (
	RenewalInReview   Situation = "renewal_in_review"
	RenewalAfterEnd   Situation = "renewal_after_end"
	RenewalAfterStop  Situation = "renewal_after_stop"
	RenewalEnded      Situation = "renewal_ended"
	RenewalCancelled  Situation = "renewal_cancelled"
	RenewalInFlight   Situation = "renewal_in_flight"
	RenewalBeingPaid  Situation = "renewal_being_paid"
	RenewalNotStarted Situation = "renewal_not_started"
	RenewalDue        Situation = "renewal_due"
	RenewalRetried    Situation = "renewal_retried"
	RenewalGivenUp    Situation = "renewal_given_up"
	RenewalMissed     Situation = "renewal_missed"
	RenewalByHand     Situation = "renewal_by_hand"

	TopUpAfterStop   Situation = "top_up_after_stop"
	TopUpEnded       Situation = "top_up_ended"
	TopUpPaused      Situation = "top_up_paused"
	TopUpUndelivered Situation = "top_up_undelivered"
	TopUpInFlight    Situation = "top_up_in_flight"
	TopUpResting     Situation = "top_up_resting"
	TopUpReady       Situation = "top_up_ready"

	MandateAfterStop   Situation = "mandate_after_stop"
	MandateRevoked     Situation = "mandate_revoked"
	MandateExpired     Situation = "mandate_expired"
	MandateUnconfirmed Situation = "mandate_unconfirmed"
	MandateSpent       Situation = "mandate_spent"
	MandateReady       Situation = "mandate_ready"

	// The first two are also those of whatever waits for the agreement.
	AgreementUnsigned Situation = "agreement_unsigned"
	AgreementPaused   Situation = "agreement_paused"
	AgreementInForce  Situation = "agreement_in_force"
	AgreementEnding   Situation = "agreement_ending"
	AgreementEnded    Situation = "agreement_ended"

	ProofAwaited     Situation = "challenge_open"
	ProofMissing     Situation = "challenge_paid"
	ProofRedeemed    Situation = "challenge_redeemed"
	ProofFulfilled   Situation = "challenge_fulfilled"
	ProofRefunded    Situation = "challenge_refunded"
	ProofNeverPaid   Situation = "challenge_unpaid"
	ProofUnconfirmed Situation = "challenge_given_up"
)

// Situations lists every Situation.
var Situations = []Situation{
	RenewalInReview, RenewalAfterEnd, RenewalAfterStop, RenewalEnded, RenewalCancelled, RenewalInFlight, RenewalBeingPaid, RenewalNotStarted,
	RenewalDue, RenewalRetried, RenewalGivenUp, RenewalMissed, RenewalByHand,
	TopUpAfterStop, TopUpEnded, TopUpPaused, TopUpUndelivered, TopUpInFlight, TopUpResting, TopUpReady,
	MandateAfterStop, MandateRevoked, MandateExpired, MandateUnconfirmed, MandateSpent, MandateReady,
	AgreementUnsigned, AgreementPaused, AgreementInForce, AgreementEnding, AgreementEnded,
	ProofAwaited, ProofMissing, ProofRedeemed, ProofFulfilled, ProofRefunded, ProofNeverPaid, ProofUnconfirmed,
}

var (
	agreementSituations = map[agreement.Status]Situation{
		agreement.Pending: AgreementUnsigned, agreement.Active: AgreementInForce, agreement.Paused: AgreementPaused,
		agreement.Ending: AgreementEnding, agreement.Ended: AgreementEnded,
	}
	challengeSituations = map[ChallengeStatus]Situation{
		ChallengeOpen: ProofAwaited, ChallengePaid: ProofMissing, ChallengeRedeemed: ProofRedeemed,
		ChallengeFulfilled: ProofFulfilled, ChallengeRefunded: ProofRefunded, ChallengeUnpaid: ProofNeverPaid,
	}
)

// Situation returns the one thing that staff most need to know of the record.
func (f *ArrangementFile) Situation() Situation {
	switch {
	case f.Subscription != nil:
		return f.subscriptionSituation()
	case f.TopUp != nil:
		return f.topUpSituation()
	case f.Mandate != nil:
		return f.mandateSituation()
	case f.Challenge == nil:
		return agreementSituations[f.Agreement.Status]
	case ChallengeStatus(f.Status) == ChallengeRedeemed && f.Order.FulfilAt == nil:
		return ProofUnconfirmed
	}
	return challengeSituations[ChallengeStatus(f.Status)]
}

func (f *ArrangementFile) subscriptionSituation() Situation {
	switch s := f.Subscription; {
	case s.ReviewSince != nil:
		return RenewalInReview
	case s.OrderOpen && s.EndedAt != nil:
		return RenewalAfterEnd
	case s.OrderOpen && s.CancelledAt != nil:
		return RenewalAfterStop
	case s.EndedAt != nil:
		return RenewalEnded
	case s.CancelledAt != nil:
		return RenewalCancelled
	case s.OrderOpen && f.Order.Deduction():
		return RenewalInFlight
	case s.OrderOpen:
		return RenewalBeingPaid
	case s.Status == subscription.Incomplete:
		return RenewalNotStarted
	case s.NextChargeAt != nil && s.Deductions > 0:
		return RenewalRetried
	case s.NextChargeAt != nil:
		return RenewalDue
	case s.Automatic && s.Deductions > 0:
		return RenewalGivenUp
	case s.Automatic:
		return RenewalMissed
	case f.Agreement.Live() && !f.Agreement.Chargeable():
		return agreementSituations[f.Agreement.Status]
	}
	return RenewalByHand
}

func (f *ArrangementFile) topUpSituation() Situation {
	switch t := f.TopUp; {
	case t.OrderOpen && f.Order.Settled():
		return TopUpUndelivered
	case t.OrderOpen && t.Status != topup.Active:
		return TopUpAfterStop
	case t.OrderOpen:
		return TopUpInFlight
	case t.Status == topup.Ended:
		return TopUpEnded
	case t.Status == topup.Paused:
		return TopUpPaused
	case !f.Agreement.Chargeable():
		return agreementSituations[f.Agreement.Status]
	case t.NotBefore(f.Now).After(f.Now):
		return TopUpResting
	}
	return TopUpReady
}

func (f *ArrangementFile) mandateSituation() Situation {
	switch status := f.Mandate.StatusAt(f.Now); {
	case status != mandate.Active && f.Reserved > 0:
		return MandateAfterStop
	case status == mandate.Revoked:
		return MandateRevoked
	case status == mandate.Expired:
		return MandateExpired
	case status == mandate.Pending:
		return MandateUnconfirmed
	case !f.Agreement.Chargeable():
		return agreementSituations[f.Agreement.Status]
	case f.Mandate.Used >= f.Mandate.TotalCap:
		return MandateSpent
	}
	return MandateReady
}

// Intervention is something that staff do to an Arrangement, for a reason.
type Intervention string

// The interventions. Each ends the path of its page.
const (
	ReviewPeriod       Intervention = "review"
	ChangePlan         Intervention = "plan"
	CancelSubscription Intervention = "cancel"
	PauseTopUps        Intervention = "pause"
	ResumeTopUps       Intervention = "resume"
	EndTopUps          Intervention = "end"
	RevokeMandate      Intervention = "revoke"
	Unsign             Intervention = "unsign"
)

// Interventions lists every Intervention.
var Interventions = []Intervention{ReviewPeriod, ChangePlan, CancelSubscription, PauseTopUps, ResumeTopUps, EndTopUps, RevokeMandate, Unsign}

// Admits reports whether the record is of the intervention's kind, and in a state that it would change.
func (f *ArrangementFile) Admits(act Intervention) bool {
	s, t := f.Subscription, f.TopUp
	switch act {
	case ReviewPeriod:
		return s != nil && s.ReviewSince != nil
	case ChangePlan:
		return s != nil && s.Renewing() && !s.OrderOpen && s.ReviewSince == nil && len(f.PlansOnOffer()) > 0
	case CancelSubscription:
		return s != nil && s.EndedAt == nil
	case PauseTopUps:
		return t != nil && t.Status == topup.Active
	case ResumeTopUps:
		return t != nil && t.Status == topup.Paused
	case EndTopUps:
		return t != nil && t.EndedAt == nil
	case RevokeMandate:
		return f.Mandate != nil && f.Mandate.RevokedAt == nil && f.Now.Before(f.Mandate.ExpiresAt)
	case Unsign:
		return f.ID.Kind() == Agreements && f.Agreement.Live()
	}
	return false
}
