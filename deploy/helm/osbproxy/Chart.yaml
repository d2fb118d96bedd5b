apiVersion: v2
name: osbproxy
description: A proxy for the Open Service Broker API that forwards only changed parameters and shares credentials
type: application
version: 0.1.0
# The image has no shell, so the pause before a stop needs the kubelet's own sleep action.
kubeVersion: ">=1.30.0-0"
