package main

import (
	"io"
	"io/ioutil"
	"log"
	"net/http"
	"strings"
	"time"
)

var sampleOrders = []string{
	`{"User": "ada", "Items": {"lamp": 1, "mug": 4}, "Coupon": "SPRING"}`,
	`{"User": "grace", "Items": {"teapot": 1}}`,
	`{"User": "linus", "Items": {"mug": 2}}`,
	`{"User": "ken", "Items": {"sofa": 1}}`,
}

var sampleTenants = []string{"acme", "globex", "initech"}

// sendRequests sends an order, a request for a report and a health check in each round, for ever.
func sendRequests(url string, perSecond int) {
	for i := 0; ; i++ {
		time.Sleep(time.Second / time.Duration(perSecond))
		tenant := sampleTenants[i%len(sampleTenants)]
		go send(http.MethodPost, url+"/checkout", tenant, sampleOrders[i%len(sampleOrders)])
		go send(http.MethodGet, url+"/report", tenant, "")
		go send(http.MethodGet, url+"/health", "", "")
	}
}

func send(method, url, tenant, body string) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		log.Fatal(err)
	}
	if tenant != "" {
		request.Header.Set("X-Tenant", tenant)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		log.Print(err)
		return
	}
	defer response.Body.Close()
	if _, err := io.Copy(ioutil.Discard, response.Body); err != nil {
		log.Print(err)
	}
}
