from gateway.errors import *
