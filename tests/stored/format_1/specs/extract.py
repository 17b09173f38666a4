# Databricks notebook source
if dbutils.widgets.get("attempt") == "1":
    raise RuntimeError("The source is not ready.")
dbutils.jobs.taskValues.set("rows", 3)
