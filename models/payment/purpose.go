package payment

import (
	"context"
	"fmt"
	"strings"

	"payonce/models/account"
	"payonce/models/gateway"
	"payonce/models/halt"
	"payonce/models/problem"
)

// reservedScenes begins the scene of every order that has a purpose.
const reservedScenes = "payonce:"

// PurposeKind is the sort of thing that an order pays for.
type PurposeKind string

// Purpose is what an order pays for, beyond its grants: a version of a bill, say. A merchant's own order has none.
type Purpose struct {
	Kind PurposeKind
	ID   string
	// Part tells apart the things under one ID that can each be paid for.
	Part int
}

// Scene is the scene of the orders for one thing, of which at most one is open.
func (p Purpose) Scene() Scene { return Scene(reservedScenes + p.ID) }

// Owner is the model that a kind of purpose belongs to. Its methods run under the order's lock.
type Owner interface {
	// Wants locks what the order pays for, and reports whether a payment would still settle it.
	Wants(Locked) (bool, error)
	// Settle records, for good, that the order has settled it. Wants has just said yes.
	Settle(Locked) error
	// Deliver gives the goods. It runs with the grants, under their savepoint, and may run again.
	Deliver(Locked) error
}

// Steward is an Owner that decides by itself when to charge, and so must know how each order ends.
type Steward interface {
	Owner
	// Allows is the fresh look before a resend. A refusal stops the order.
	Allows(Locked) error
	// Switch is the one that stops its deductions.
	Switch() halt.Switch
	// Follow runs after each change in the order's Standing.
	Follow(order Locked, before Standing) error
}

// Commission is what PayOnce adds to an order that it makes itself.
type Commission struct {
	// Purpose, if set, gives the order its scene.
	Purpose Purpose
	Terms   *gateway.Terms
	// Admit runs in the transaction that stores the order, in place of Wants. A refusal stores nothing.
	// An order admitted so is a single try: it is never retried once it has failed.
	Admit func(Locked) error
}

// Standing is as much of an order's state as a Steward acts on.
type Standing struct {
	Status Status
	// Void is proof that the order took no money that settles it, and never will.
	Void                bool
	Delivered, Released bool
	// Refunded means that some of it has gone back.
	Refunded bool
}

// Standing returns the order's.
func (o *Order) Standing() Standing {
	return Standing{
		Status: o.Status, Void: !o.Status.Open() && !o.Settled() && !o.Watched() && o.PromptedAt == nil,
		Delivered: o.DeliveredAt != nil, Released: o.ReleasedBy != nil, Refunded: o.RefundedAmount > 0,
	}
}

var errUnwanted = problem.New(problem.Outdated, "what this order pays for has since been paid or changed")

// Own completes the service with the owner of a kind of purpose. Call it before any other use.
func (s *Service) Own(kind PurposeKind, owner Owner) { s.owners[kind] = owner }

// CreateFor is Create for an order that PayOnce makes itself.
func (s *Service) CreateFor(ctx context.Context, caller account.Caller, commission Commission, request OrderRequest) (*Order, bool, error) {
	if commission.Purpose.Kind != "" {
		request.Scene = commission.Purpose.Scene()
	} else if strings.HasPrefix(string(request.Scene), reservedScenes) {
		return nil, false, problem.InField("scene", "must not begin with "+reservedScenes+", which marks PayOnce's own orders")
	}
	return s.create(ctx, caller, commission, request)
}

// OrdersFor returns the orders that were made for a purpose, oldest first.
func (s *Service) OrdersFor(ctx context.Context, purpose Purpose) (orders []*Order, err error) {
	err = s.DB.With(ctx).Where("purpose_id = ? AND purpose_id <> '' AND purpose_part = ?", purpose.ID, purpose.Part).Order("seq + 0").Find(&orders).Error
	return orders, err
}

// noOwner stands in for the owner of an order with no purpose.
type noOwner struct{}

func (noOwner) Wants(order Locked) (bool, error) {
	if kind := order.Order.Purpose.Kind; kind != "" {
		return false, fmt.Errorf("this process does not know orders for a %s", kind)
	}
	return true, nil
}
func (noOwner) Settle(Locked) error  { return nil }
func (noOwner) Deliver(Locked) error { return nil }

func (c *change) owner() Owner {
	if owner, known := c.owners[c.order.Purpose.Kind]; known {
		return owner
	}
	return noOwner{}
}

// admit refuses to send an order that would settle nothing.
func (c *change) admit() error {
	wanted, err := c.owner().Wants(c.locked())
	if err == nil && !wanted {
		return errUnwanted
	}
	return err
}

// mayResend takes a fresh look at the order's agreement, and at what the order pays for.
func (c *change) mayResend() (bool, error) {
	err := c.checkAgreement()
	if steward, ok := c.owner().(Steward); ok && err == nil {
		err = steward.Allows(c.locked())
	}
	if problem.CodeOf(err) != "" {
		return false, nil
	}
	return err == nil, err
}

func (c *change) tellSteward(before Standing) error {
	if steward, ok := c.owner().(Steward); ok && c.order.Standing() != before {
		return steward.Follow(c.locked(), before)
	}
	return nil
}
