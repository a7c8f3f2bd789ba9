touch ../began
while [ -e ../hold ]; do sleep 0.05; done
