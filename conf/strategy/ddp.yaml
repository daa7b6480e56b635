strategy: ddp
