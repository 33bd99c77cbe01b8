"""What the daemon tells the plant: MQTT, Prometheus, Modbus, a web page and JSON Lines."""
