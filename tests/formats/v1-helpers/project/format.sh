sleep 3
echo formatted >> "$1"
