package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"payonce/models/account"
	"payonce/models/ledger"
	"payonce/models/store"
)

// records serves one sort of a merchant's records, each read by its id and shown by one view.
type records[ID ~string, Record, View any] struct {
	*handler
	tag, path string
	find      func(context.Context, account.MerchantID, ID) (*Record, error)
	view      func(context.Context, *Record) (View, error)
}

type recordPath[ID ~string] struct {
	ID ID `path:"id"`
}

type recordBody[ID ~string, Body any] struct {
	ID   ID `path:"id"`
	Body Body
}

type listQuery struct {
	Customer ledger.Customer `query:"customer" doc:"Leave it out for every customer."`
	After    string          `query:"after" doc:"The last id of the page before."`
	Limit    int             `query:"limit" minimum:"1" maximum:"100" default:"20"`
}

// Page is one page of records, newest first.
type Page[View any] struct {
	Items   []View `json:"items" nullable:"false"`
	HasMore bool   `json:"has_more"`
}

func (r records[ID, Record, View]) answer(ctx context.Context, status int, record *Record, err error) (*reply[View], error) {
	if err != nil {
		return nil, err
	}
	view, err := r.view(ctx, record)
	return &reply[View]{status, view}, err
}

// on fills in an operation on one record. Its Path is what follows the id.
func (r records[ID, Record, View]) on(operation huma.Operation) huma.Operation {
	operation.Path, operation.Tags = r.path+"/{id}"+operation.Path, []string{r.tag}
	if operation.Errors = append(operation.Errors, http.StatusNotFound); operation.Method == "" {
		operation.Method, operation.Errors = http.MethodPost, append(operation.Errors, http.StatusConflict)
	}
	return operation
}

// act adds an operation with no body, which answers with the record as it then stands.
func (r records[ID, Record, View]) act(operation huma.Operation, act func(context.Context, account.Caller, *Record) (*Record, error)) {
	register(r.handler, r.on(operation), func(ctx context.Context, caller account.Caller, in *recordPath[ID]) (*reply[View], error) {
		record, err := r.find(ctx, caller.Merchant.ID, in.ID)
		if err == nil {
			record, err = act(ctx, caller, record)
		}
		return r.answer(ctx, http.StatusOK, record, err)
	})
}

func (r records[ID, Record, View]) get(id, summary string) {
	r.act(huma.Operation{OperationID: id, Method: http.MethodGet, Summary: summary, Description: "Reads it without calling the gateway."},
		func(_ context.Context, _ account.Caller, record *Record) (*Record, error) { return record, nil })
}

func (r records[ID, Record, View]) list(id, summary string) {
	register(r.handler, huma.Operation{
		OperationID: id, Method: http.MethodGet, Path: r.path, Tags: []string{r.tag}, Summary: summary, Description: "Newest first.",
	}, func(ctx context.Context, caller account.Caller, in *listQuery) (*reply[Page[View]], error) {
		found, err := store.Newest[Record](r.DB.With(ctx), store.Listing{
			MerchantID: int64(caller.Merchant.ID), Customer: string(in.Customer), After: in.After, Limit: in.Limit + 1,
		})
		page := Page[View]{Items: make([]View, min(len(found), in.Limit)), HasMore: len(found) > in.Limit}
		for i := 0; err == nil && i < len(page.Items); i++ {
			page.Items[i], err = r.view(ctx, found[i])
		}
		return &reply[Page[View]]{http.StatusOK, page}, err
	})
}

// creation fills in an operation that stores a record, or answers 200 to a repeat.
func creation[View any](h *handler, operation huma.Operation) huma.Operation {
	operation.Method, operation.DefaultStatus, operation.Responses = http.MethodPost, http.StatusCreated, repeatResponse[View](h)
	operation.Errors = append(operation.Errors, http.StatusConflict)
	return operation
}

// creates adds the operation that stores a record.
func creates[ID ~string, Record, View, Request any](r records[ID, Record, View], operation huma.Operation,
	create func(context.Context, account.Caller, Request) (*Record, bool, error),
) {
	operation.Path, operation.Tags = r.path, []string{r.tag}
	register(r.handler, creation[View](r.handler, operation), func(ctx context.Context, caller account.Caller, in *struct{ Body Request }) (*reply[View], error) {
		record, created, err := create(ctx, caller, in.Body)
		return r.answer(ctx, createdOrRepeat(created), record, err)
	})
}

// actsWith adds an operation on one record that takes a body.
func actsWith[ID ~string, Record, View, Body, Out any](r records[ID, Record, View], operation huma.Operation,
	act func(context.Context, account.Caller, *Record, Body) (*Out, error),
) {
	register(r.handler, r.on(operation), func(ctx context.Context, caller account.Caller, in *recordBody[ID, Body]) (*Out, error) {
		record, err := r.find(ctx, caller.Merchant.ID, in.ID)
		if err != nil {
			return nil, err
		}
		return act(ctx, caller, record, in.Body)
	})
}
