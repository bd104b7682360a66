package main

import (
	"errors"
	"fmt"
	"sync"
)

// The noinline directives stand in for size: the functions of a real service are seldom this small.

var (
	errUnknownItem = errors.New("no such item")
	errSoldOut     = errors.New("sold out")
)

// Order is what a customer posts.
type Order struct {
	User   string
	Items  map[string]uint16
	Coupon string
}

// Product is one line of the catalogue.
type Product struct {
	Name  string
	Cents int
	Stock int
}

// Receipt is the answer to an order that was accepted.
type Receipt struct {
	ID    int
	Cents int
}

var (
	mu        sync.Mutex // guards orders and the stock
	orders    int
	catalogue = map[string]*Product{
		"lamp": {Name: "Desk lamp", Cents: 2400, Stock: 5000},
		"mug":  {Name: "Mug", Cents: 650, Stock: 9000},
		"sofa": {Name: "Sofa", Cents: 79900},
	}
	percentOff = map[string]int{"SPRING": 10}
)

// checkout takes the whole order from stock, or none of it.
//
//go:noinline
func checkout(order *Order) (Receipt, error) {
	mu.Lock()
	defer mu.Unlock()

	total := 0
	for item, qty := range order.Items {
		product, err := lookup(item, int(qty))
		if err != nil {
			return Receipt{}, fmt.Errorf("order of %s: %w", order.User, err)
		}
		total += price(product.Cents, int(qty), order.Coupon)
	}
	for item, qty := range order.Items {
		catalogue[item].Stock -= int(qty)
	}
	orders++
	return Receipt{ID: orders, Cents: total}, nil
}

//go:noinline
func lookup(item string, qty int) (*Product, error) {
	product, found := catalogue[item]
	if !found {
		return nil, fmt.Errorf("%s: %w", item, errUnknownItem)
	}
	if product.Stock < qty {
		return nil, errSoldOut
	}
	return product, nil
}

//go:noinline
func price(cents, qty int, coupon string) int {
	return cents * qty * (100 - percentOff[coupon]) / 100
}
