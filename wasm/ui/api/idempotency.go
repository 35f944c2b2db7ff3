package api

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"

	"github.com/maxence-charriere/go-app/v10/pkg/app"

	"squadwatch/shared/jsonutil"
	"squadwatch/wasm/client"
)

// DoIdempotent runs a mutation that declares $idempotencyKey, and supplies that variable. Calls with equal
// mutation and vars send the same key until one succeeds. The key is in sessionStorage, so it survives a reload.
func DoIdempotent[T any](ctx context.Context, mutation string, vars client.Variables) (result T, err error) {
	requestHash := fnv.New64a()
	if err := json.MarshalWrite(requestHash, client.Variables{mutation: vars}, jsonutil.Lenient, json.Deterministic(true)); err != nil {
		return result, err
	}
	storage, itemName := app.Window().Get("sessionStorage"), fmt.Sprintf("idempotency/%x", requestHash.Sum64())
	if !storage.Call("getItem", itemName).Truthy() {
		storage.Call("setItem", itemName, fmt.Sprintf("%016x%016x", rand.Uint64(), rand.Uint64()))
	}
	vars = maps.Clone(vars)
	vars["idempotencyKey"] = storage.Call("getItem", itemName).String()
	if result, err = client.Do[T](ctx, mutation, vars); err == nil {
		storage.Call("removeItem", itemName)
	}
	return result, err
}

// SendIdempotent is Send for a mutation that DoIdempotent runs.
func SendIdempotent[T any](ctx app.Context, mutation string, vars client.Variables, done func(app.Context, T, error)) {
	ctx.Async(func() {
		result, err := DoIdempotent[T](ctx, mutation, vars)
		ctx.Dispatch(func(ctx app.Context) { done(ctx, result, err) })
	})
}
