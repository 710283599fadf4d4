// Streams three invented accounts through a server: go run ./example [HOST:PORT]
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	"fieldmark/client"
	fieldmarkv1 "fieldmark/client/gen/fieldmark/v1"
)

func main() {
	address := append(os.Args, "127.0.0.1:50051")[1]
	conn, err := client.Connect(address, client.Credentials{})
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	accounts := []*fieldmarkv1.Account{
		{Id: "1", Name: "Oak Street Bakery", Description: "Order our cakes online"},
		{Id: "2", Name: "Maria Quill"},
		{Id: "3"},
	}
	for result, err := range client.Classify(context.Background(), conn, slices.Values(accounts)) {
		if err != nil {
			log.Fatal(err)
		}
		role := result.Predictions["role"]
		fmt.Println(result.Id, cmp.Or(role.GetLabel(), "no label: "+role.GetReason()))
	}
}
