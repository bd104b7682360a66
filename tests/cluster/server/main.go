// The workload of the cluster tests: GET /price?qty=N calls price once, and GET /crash ends the process.
package main

import (
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
)

//go:noinline
func price(qty int, pod string) int {
	return qty*10 + len(pod)
}

var served int

func main() {
	pod, _ := os.Hostname()
	http.HandleFunc("/price", func(w http.ResponseWriter, r *http.Request) {
		qty, _ := strconv.Atoi(r.FormValue("qty"))
		served++
		fmt.Fprint(w, price(qty, pod))
	})
	http.HandleFunc("/pid", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, os.Getpid())
	})
	http.HandleFunc("/crash", func(w http.ResponseWriter, r *http.Request) {
		_, err := os.Open("/missing/" + r.FormValue("file"))
		log.Print(err)
		os.Exit(3)
	})
	log.Fatal(http.ListenAndServe(":8080", nil))
}
