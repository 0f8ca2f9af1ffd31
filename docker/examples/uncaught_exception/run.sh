#!/bin/sh
echo "starting the reader"
./uncaught_exception || echo "the reader stopped"
