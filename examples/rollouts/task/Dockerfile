FROM python:3.12-slim
WORKDIR /testbed
COPY stats.py score.py ./
