"""`{% load threads %}`: what other pages need to link to a chat."""

from django import template

from dashboard.threads import chatting

register = template.Library()
register.filter("as_chat", chatting.as_chat)
