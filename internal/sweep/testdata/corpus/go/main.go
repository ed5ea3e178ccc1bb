// The corpus's Go clients, in one binary: clients NAME bug|twin.
package main

import (
	"os"
	"time"
)

const patience = 2 * time.Second

var (
	base    = os.Getenv("SHOP_URL")
	planted = os.Args[2] == "bug"
)

func main() {
	map[string]func(){
		"inventory": inventory, "whoami": whoami, "checkout": checkout, "poller": poller,
		"catalog": catalog, "quota": quota, "stock": stock,
	}[os.Args[1]]()
}
