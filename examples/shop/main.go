// Shop is a small HTTP service to try glim on. It listens on loopback, prints its URL, and with -load
// sends itself requests.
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

// serve handles every request.
//
//go:noinline
func serve(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/checkout":
		serveCheckout(w, r)
	case "/report":
		fmt.Fprintln(w, revenue(r.Header.Get("X-Tenant")))
	case "/health":
		fmt.Fprintln(w, "ok")
	default:
		http.NotFound(w, r)
	}
}

func main() {
	port := flag.Int("port", 0, "port to listen on (default: any free one)")
	load := flag.Int("load", 0, "rounds of requests per second to send to itself")
	flag.Parse()

	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", *port))
	if err != nil {
		log.Fatal(err)
	}
	url := fmt.Sprintf("http://%s", listener.Addr())
	fmt.Println(url)
	if *load > 0 {
		go sendRequests(url, *load)
	}
	log.Fatal(http.Serve(listener, http.HandlerFunc(serve)))
}
