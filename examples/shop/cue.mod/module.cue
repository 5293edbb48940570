module: "tideway.dev/examples/shop"
language: version: "v0.17.0"
