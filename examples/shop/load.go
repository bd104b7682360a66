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

// sendOrders posts the sample orders in turn, for ever.
func sendOrders(url string, perSecond int) {
	for i := 0; ; i++ {
		time.Sleep(time.Second / time.Duration(perSecond))
		if err := post(url, sampleOrders[i%len(sampleOrders)]); err != nil {
			log.Print(err)
		}
	}
}

func post(url, body string) error {
	response, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(ioutil.Discard, response.Body)
	return err
}
