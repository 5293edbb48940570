module: "example.com/app"
