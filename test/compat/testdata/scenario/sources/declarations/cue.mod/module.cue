module: "example.com/fleet"
