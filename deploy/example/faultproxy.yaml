links:
  rates: {upstream: "http://rates:80", listen: "127.0.0.1:9001"}
