// Shop is a small HTTP service to try glim on. It listens on loopback, prints its URL, and with -load
// sends itself orders.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
)

func serveCheckout(w http.ResponseWriter, r *http.Request) {
	var order Order
	if err := json.NewDecoder(r.Body).Decode(&order); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	receipt, err := checkout(&order)
	switch {
	case errors.Is(err, errUnknownItem):
		http.Error(w, err.Error(), http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusConflict)
	default:
		if err := json.NewEncoder(w).Encode(receipt); err != nil {
			log.Print(err)
		}
	}
}

func main() {
	port := flag.Int("port", 0, "port to listen on (default: any free one)")
	load := flag.Int("load", 0, "orders per second to send to itself")
	flag.Parse()

	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		log.Fatal(err)
	}
	url := fmt.Sprintf("http://%s/checkout", listener.Addr())
	fmt.Println(url)
	if *load > 0 {
		go sendOrders(url, *load)
	}
	http.HandleFunc("/checkout", serveCheckout)
	log.Fatal(http.Serve(listener, nil))
}
