package faulttest_test

import (
	"fmt"
	"testing"

	"github.com/faultproxy/faultproxy/faulttest"
)

func ExampleNewLink() {
	inTest(func(t testing.TB) {
		link := faulttest.NewLink(t, newServer(t))
		link.Inject(t, faulttest.Status(503).WithBody("busy").On("GET /peers").First(1))
		fmt.Println(get(t, link.URL()+"/peers"))
		fmt.Println(get(t, link.URL()+"/peers"))
	})
	// Output:
	// 503 busy
	// 200 hello
}

func ExampleLink_Calls() {
	inTest(func(t testing.TB) {
		link := faulttest.NewLink(t, newServer(t))
		link.Inject(t, faulttest.DropReply())
		fmt.Println(get(t, link.URL()+"/peers?token=sesame"))
		for _, call := range link.Calls("GET /peers") {
			fmt.Println(call.Target, call.Faults, "forwarded:", call.Forwarded)
		}
	})
	// Output:
	// no reply
	// /peers?token=*** [drop_reply] forwarded: 1
}

func ExampleTopology_Apply() {
	inTest(func(t testing.TB) {
		top := faulttest.Start(t, "testdata/faultproxy.yaml")
		outage := top.Apply(t, "not-found")
		fmt.Println(get(t, top.URL("cp")+"/peers")[:3])
		outage.Clear()
		fmt.Println(get(t, top.URL("cp")+"/peers"))
	})
	// Output:
	// 404
	// 200 beta
}
