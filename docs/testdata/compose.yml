services:
  tenant:
    image: tenant
    environment: {PORT: "80"}
