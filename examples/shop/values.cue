package main

// The defaults. A release's own values are merged over them.
values: {
	image: {repository: "shop/web", tag: "1.0"}
	replicas: 1
	prices: coffee: "3.50"
}
